// Neighbours loop between different bounds, in a branch, and one loop counts in 32 bits.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @ragged(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c5 = arith.constant 5 : index
      %c11 = arith.constant 11 : index
      %c1_i32 = arith.constant 1 : i32
      %c3_i32 = arith.constant 3 : i32
      %c5_i32 = arith.constant 5 : i32
      %c37_i32 = arith.constant 37 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %i = gpu.global_id x
      %0 = arith.cmpi slt, %i, %n : index
      scf.if %0 {
        %1 = arith.remui %i, %c5 : index
        %2 = arith.remui %i, %c11 : index
        %s = scf.for %k = %1 to %2 step %c2 iter_args(%s_in = %c1_i32) -> i32 {
          %3 = arith.cmpi slt, %k, %n : index
          %s1 = scf.if %3 -> i32 {
            %4 = arith.muli %s_in, %c3_i32 : i32
            %5 = memref.load %x[%k] : memref<?xi32>
            %s2 = arith.addi %4, %5 : i32
            scf.yield %s2 : i32
          } else {
            scf.yield %s_in : i32
          }
          scf.yield %s1 : i32
        }
        %6 = arith.index_cast %i : index to i32
        %7 = arith.index_cast %n : index to i32
        %s3 = scf.for %j = %6 to %7 step %c37_i32 iter_args(%s_in1 = %s) -> i32 : i32 {
          %8 = arith.muli %s_in1, %c5_i32 : i32
          %9 = arith.index_cast %j : i32 to index
          %10 = memref.load %x[%9] : memref<?xi32>
          %s4 = arith.addi %8, %10 : i32
          scf.yield %s4 : i32
        }
        memref.store %s3, %out[%i] : memref<?xi32>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?xi32>, %out: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %n = memref.dim %x, %c0 : memref<?xi32>
    %gx = arith.ceildivui %n, %c64 : index
    gpu.launch_func @kernels::@ragged blocks in (%gx, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
