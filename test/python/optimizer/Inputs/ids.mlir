// Each thread records its ids and the launch's shape.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @ids(%out: memref<?x12xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      %c5 = arith.constant 5 : index
      %c6 = arith.constant 6 : index
      %c7 = arith.constant 7 : index
      %c8 = arith.constant 8 : index
      %c9 = arith.constant 9 : index
      %c12 = arith.constant 12 : index
      %c40 = arith.constant 40 : index
      %0 = gpu.global_id z
      %1 = arith.muli %0, %c12 : index
      %2 = gpu.global_id y
      %3 = arith.addi %1, %2 : index
      %4 = arith.muli %3, %c40 : index
      %5 = gpu.global_id x
      %n = arith.addi %4, %5 : index
      %6 = gpu.thread_id x
      %7 = arith.index_cast %6 : index to i32
      memref.store %7, %out[%n, %c0] : memref<?x12xi32>
      %8 = gpu.thread_id y
      %9 = arith.index_cast %8 : index to i32
      memref.store %9, %out[%n, %c1] : memref<?x12xi32>
      %10 = gpu.thread_id z
      %11 = arith.index_cast %10 : index to i32
      memref.store %11, %out[%n, %c2] : memref<?x12xi32>
      %12 = gpu.block_id x
      %13 = arith.index_cast %12 : index to i32
      memref.store %13, %out[%n, %c3] : memref<?x12xi32>
      %14 = gpu.block_id y
      %15 = arith.index_cast %14 : index to i32
      memref.store %15, %out[%n, %c4] : memref<?x12xi32>
      %16 = gpu.block_id z
      %17 = arith.index_cast %16 : index to i32
      memref.store %17, %out[%n, %c5] : memref<?x12xi32>
      %18 = gpu.block_dim x
      %19 = arith.index_cast %18 : index to i32
      memref.store %19, %out[%n, %c6] : memref<?x12xi32>
      %20 = gpu.block_dim y
      %21 = arith.index_cast %20 : index to i32
      memref.store %21, %out[%n, %c7] : memref<?x12xi32>
      %22 = gpu.grid_dim x
      %23 = arith.index_cast %22 : index to i32
      memref.store %23, %out[%n, %c8] : memref<?x12xi32>
      %24 = gpu.grid_dim y
      %25 = arith.index_cast %24 : index to i32
      memref.store %25, %out[%n, %c9] : memref<?x12xi32>
      gpu.return
    }
  }
  func.func @main(%out: memref<?x12xi32>) {
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c5 = arith.constant 5 : index
    %c8 = arith.constant 8 : index
    gpu.launch_func @kernels::@ids blocks in (%c5, %c3, %c2) threads in (%c8, %c4, %c2)
        args(%out : memref<?x12xi32>)
    return
  }
}
