// Each iteration of a block-stride loop reads what the thread's last one wrote.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @chain(%x: memref<?xi32>, %out: memref<?xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c64 = arith.constant 64 : index
      %c3_i32 = arith.constant 3 : i32
      %0 = gpu.thread_id x
      %1 = arith.addi %0, %c64 : index
      %2 = memref.dim %x, %c0 : memref<?xi32>
      scf.for %i = %1 to %2 step %c64 {
        %3 = arith.subi %i, %c64 : index
        %4 = memref.load %out[%3] : memref<?xi32>
        %5 = arith.muli %4, %c3_i32 : i32
        %6 = memref.load %x[%i] : memref<?xi32>
        %7 = arith.addi %5, %6 : i32
        memref.store %7, %out[%i] : memref<?xi32>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?xi32>, %out: memref<?xi32>) {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    gpu.launch_func @kernels::@chain blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?xi32>, %out : memref<?xi32>)
    return
  }
}
