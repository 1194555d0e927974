// Accumulators in memory: in a nest that may not run, and under a condition.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @accumulate(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      %c50 = arith.constant 50 : index
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %c3_i32 = arith.constant 3 : i32
      %c5_i32 = arith.constant 5 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %i = gpu.global_id x
      %0 = arith.cmpi slt, %i, %n : index
      %1 = arith.remui %n, %c4 : index
      %2 = arith.select %0, %1, %c0 : index
      scf.for %a = %c0 to %2 step %c1 {
        %3 = arith.remui %n, %c3 : index
        scf.for %b = %c0 to %3 step %c1 {
          %4 = memref.load %out[%i] : memref<?xi32>
          %5 = arith.muli %4, %c3_i32 : i32
          %6 = arith.addi %a, %b : index
          %7 = memref.load %x[%6] : memref<?xi32>
          %8 = arith.addi %5, %7 : i32
          memref.store %8, %out[%i] : memref<?xi32>
        }
      }
      %9 = arith.cmpi slt, %i, %n : index
      scf.if %9 {
        %10 = memref.load %out[%i] : memref<?xi32>
        %11 = arith.addi %10, %c1_i32 : i32
        memref.store %11, %out[%i] : memref<?xi32>
        %12 = arith.remui %n, %c50 : index
        scf.for %k = %c0 to %12 step %c1 {
          %13 = memref.load %x[%k] : memref<?xi32>
          %14 = arith.cmpi sgt, %13, %c0_i32 : i32
          scf.if %14 {
            %15 = memref.load %out[%i] : memref<?xi32>
            %16 = arith.muli %15, %c5_i32 : i32
            %17 = memref.load %x[%k] : memref<?xi32>
            %18 = arith.addi %16, %17 : i32
            memref.store %18, %out[%i] : memref<?xi32>
          }
        }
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
    gpu.launch_func @kernels::@accumulate blocks in (%gx, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
