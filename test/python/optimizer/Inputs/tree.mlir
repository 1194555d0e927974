// A tree reduction in workgroup memory, which blocks repeat different numbers of times.
!sums = memref<64xi32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @tree(%x: memref<?xi32>, %out: memref<?xi32>)
        workgroup(%sums: !sums) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c32 = arith.constant 32 : index
      %c0_i32 = arith.constant 0 : i32
      %c3_i32 = arith.constant 3 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %t = gpu.thread_id x
      %i = gpu.global_id x
      %0 = arith.cmpi slt, %i, %n : index
      %v = scf.if %0 -> i32 {
        %v1 = memref.load %x[%i] : memref<?xi32>
        scf.yield %v1 : i32
      } else {
        scf.yield %c0_i32 : i32
      }
      %1 = gpu.block_id x
      %2 = arith.remui %1, %c3 : index
      %v2 = scf.for %turn = %c0 to %2 step %c1 iter_args(%v_in = %v) -> i32 {
        memref.store %v_in, %sums[%t] : !sums
        gpu.barrier
        %half = scf.while (%half_in = %c32) : (index) -> index {
          %again = arith.cmpi sgt, %half_in, %c0 : index
          scf.condition(%again) %half_in : index
        } do {
        ^bb0(%half_now: index):
          %3 = arith.cmpi slt, %t, %half_now : index
          scf.if %3 {
            %4 = memref.load %sums[%t] : !sums
            %5 = arith.muli %4, %c3_i32 : i32
            %6 = arith.addi %t, %half_now : index
            %7 = memref.load %sums[%6] : !sums
            %8 = arith.addi %5, %7 : i32
            memref.store %8, %sums[%t] : !sums
          }
          gpu.barrier
          %half1 = arith.shrui %half_now, %c1 : index
          scf.yield %half1 : index
        }
        %9 = memref.load %sums[%c0] : !sums
        %v3 = arith.addi %v_in, %9 : i32
        gpu.barrier
        scf.yield %v3 : i32
      }
      %10 = arith.cmpi slt, %i, %n : index
      scf.if %10 {
        %11 = memref.load %out[%i] : memref<?xi32>
        %12 = arith.addi %11, %v2 : i32
        memref.store %12, %out[%i] : memref<?xi32>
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
    gpu.launch_func @kernels::@tree blocks in (%gx, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
