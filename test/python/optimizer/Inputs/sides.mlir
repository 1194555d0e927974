// Each side of a branch on data stores for itself, and one multiplies by a scalar in memory.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @sides(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %i = gpu.global_id x
      %inside = arith.cmpi ult, %i, %n : index
      scf.if %inside {
        %v = memref.load %x[%i] : memref<?xi32>
        %first = memref.subview %x[0] [1] [1] : memref<?xi32> to memref<i32, strided<[]>>
        %factor = memref.load %first[] : memref<i32, strided<[]>>
        %positive = arith.cmpi sgt, %v, %zero : i32
        scf.if %positive {
          memref.store %v, %out[%i] : memref<?xi32>
        } else {
          %scaled = arith.muli %v, %factor : i32
          memref.store %scaled, %out[%i] : memref<?xi32>
        }
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?xi32>, %out: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %threads = arith.constant 64 : index
    %n = memref.dim %x, %c0 : memref<?xi32>
    %blocks = arith.ceildivui %n, %threads : index
    gpu.launch_func @kernels::@sides blocks in (%blocks, %c1, %c1) threads in (%threads, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
