// Three passes over a row. The last reads, with no barrier, what its thread wrote before.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @passes(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c0_i32 = arith.constant 0 : i32
      %c3_i32 = arith.constant 3 : i32
      %n = memref.dim %x, %c0 : memref<?xi32>
      %0 = gpu.thread_id x
      %1 = gpu.block_dim x
      %s = scf.for %i = %0 to %n step %1 iter_args(%s_in = %c0_i32) -> i32 {
        %2 = arith.muli %s_in, %c3_i32 : i32
        %3 = memref.load %x[%i] : memref<?xi32>
        %s1 = arith.addi %2, %3 : i32
        memref.store %s1, %out[%i] : memref<?xi32>
        scf.yield %s1 : i32
      }
      %total = gpu.all_reduce add %s uniform {} : (i32) -> i32
      %4 = gpu.thread_id x
      %5 = gpu.block_dim x
      scf.for %i1 = %4 to %n step %5 {
        %6 = memref.load %out[%i1] : memref<?xi32>
        %7 = memref.load %x[%i1] : memref<?xi32>
        %8 = arith.muli %6, %7 : i32
        %9 = arith.addi %8, %total : i32
        memref.store %9, %out[%i1] : memref<?xi32>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?xi32>, %out: memref<?xi32>) {
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    gpu.launch_func @kernels::@passes blocks in (%c1, %c1, %c1) threads in (%c128, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
