// One thread keeps a running total in memory, so overlapping arrays have one meaning.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @running(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3_i32 = arith.constant 3 : i32
      %0 = memref.dim %x, %c0 : memref<?xi32>
      scf.for %k = %c0 to %0 step %c1 {
        %1 = memref.load %out[%c0] : memref<?xi32>
        %2 = arith.muli %1, %c3_i32 : i32
        %3 = memref.load %x[%k] : memref<?xi32>
        %4 = arith.addi %2, %3 : i32
        memref.store %4, %out[%c0] : memref<?xi32>
        %5 = memref.load %out[%k] : memref<?xi32>
        %6 = memref.load %x[%k] : memref<?xi32>
        %7 = arith.addi %5, %6 : i32
        memref.store %7, %out[%k] : memref<?xi32>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?xi32>, %out: memref<?xi32>) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@running blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
