// Private buffers of each kind, one of them indexed by data.
!pair = memref<2xi32, #gpu.address_space<private>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @scratch(%x: memref<?xi32>, %out: memref<?xi32>) private(%pair: !pair) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %seven = arith.constant 7 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %i = gpu.global_id x
      memref.store %seven, %pair[%c0] : !pair
      memref.store %seven, %pair[%c1] : !pair
      %inside = arith.cmpi ult, %i, %n : index
      scf.if %inside {
        %v = memref.load %x[%i] : memref<?xi32>
        %wide = arith.index_cast %v : i32 to index
        %slot = arith.andi %wide, %c1 : index
        memref.store %v, %pair[%slot] : !pair
        %sum = memref.alloc() : memref<i32>
        memref.store %seven, %sum[] : memref<i32>
        scf.for %k = %c0 to %c3 step %c1 {
          %before = memref.load %sum[] : memref<i32>
          %first = memref.load %pair[%c0] : !pair
          %after = arith.addi %before, %first : i32
          memref.store %after, %sum[] : memref<i32>
        }
        %total = memref.load %sum[] : memref<i32>
        memref.dealloc %sum : memref<i32>
        memref.store %total, %out[%i] : memref<?xi32>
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
    gpu.launch_func @kernels::@scratch blocks in (%blocks, %c1, %c1) threads in (%threads, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
