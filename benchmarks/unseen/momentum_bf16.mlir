// One step of gradient descent with momentum, in place, in a grid-stride loop.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @momentum(%weights: memref<?xbf16>, %velocity: memref<?xf32>,
        %gradient: memref<?xbf16>, %rate: f32) kernel {
      %c0 = arith.constant 0 : index
      %k = arith.constant 0.875 : f32
      %n = memref.dim %weights, %c0 : memref<?xbf16>
      %first = gpu.global_id x
      %0 = gpu.block_dim x
      %1 = gpu.grid_dim x
      %stride = arith.muli %0, %1 : index
      scf.for %i = %first to %n step %stride {
        %2 = memref.load %velocity[%i] : memref<?xf32>
        %3 = arith.mulf %2, %k : f32
        %4 = memref.load %gradient[%i] : memref<?xbf16>
        %5 = arith.extf %4 : bf16 to f32
        %v = arith.addf %3, %5 : f32
        memref.store %v, %velocity[%i] : memref<?xf32>
        %6 = memref.load %weights[%i] : memref<?xbf16>
        %7 = arith.extf %6 : bf16 to f32
        %8 = arith.mulf %rate, %v : f32
        %9 = arith.subf %7, %8 : f32
        %10 = arith.truncf %9 : f32 to bf16
        memref.store %10, %weights[%i] : memref<?xbf16>
      }
      gpu.return
    }
  }
  func.func @main(%weights: memref<?xbf16>, %velocity: memref<?xf32>, %gradient: memref<?xbf16>,
      %rate: f32) {
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %c2048 = arith.constant 2048 : index
    gpu.launch_func @kernels::@momentum blocks in (%c2048, %c1, %c1) threads in (%c128, %c1, %c1)
        args(%weights : memref<?xbf16>, %velocity : memref<?xf32>, %gradient : memref<?xbf16>,
            %rate : f32)
    return
  }
}
