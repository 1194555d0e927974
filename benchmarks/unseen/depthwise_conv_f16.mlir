// A 3x3 convolution of each channel with its own filter, padded with zeros, summed in f32.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @depthwise_conv(%x: memref<?x?x?xf16>, %w: memref<?x3x3xf16>, %out: memref<?x?x?xf16>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %zero = arith.constant 0.0 : f32
      %rows = memref.dim %x, %c1 : memref<?x?x?xf16>
      %cols = memref.dim %x, %c2 : memref<?x?x?xf16>
      %c = gpu.global_id x
      %r = gpu.global_id y
      %channel = gpu.block_id z
      %0 = arith.cmpi slt, %r, %rows : index
      %1 = arith.cmpi slt, %c, %cols : index
      %inside = arith.andi %0, %1 : i1
      scf.if %inside {
        %sum = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum_in = %zero) -> f32 {
          %2 = arith.addi %r, %i : index
          %y = arith.subi %2, %c1 : index
          %3 = arith.cmpi sge, %y, %c0 : index
          %4 = arith.cmpi slt, %y, %rows : index
          %inside1 = arith.andi %3, %4 : i1
          %sum1 = scf.if %inside1 -> f32 {
            %sum2 = scf.for %j = %c0 to %c3 step %c1 iter_args(%sum_in1 = %sum_in) -> f32 {
              %5 = arith.addi %c, %j : index
              %z = arith.subi %5, %c1 : index
              %6 = arith.cmpi sge, %z, %c0 : index
              %7 = arith.cmpi slt, %z, %cols : index
              %inside2 = arith.andi %6, %7 : i1
              %sum3 = scf.if %inside2 -> f32 {
                %8 = memref.load %x[%channel, %y, %z] : memref<?x?x?xf16>
                %9 = arith.extf %8 : f16 to f32
                %10 = memref.load %w[%channel, %i, %j] : memref<?x3x3xf16>
                %11 = arith.extf %10 : f16 to f32
                %sum4 = math.fma %9, %11, %sum_in1 : f32
                scf.yield %sum4 : f32
              } else {
                scf.yield %sum_in1 : f32
              }
              scf.yield %sum3 : f32
            }
            scf.yield %sum2 : f32
          } else {
            scf.yield %sum_in : f32
          }
          scf.yield %sum1 : f32
        }
        %12 = arith.truncf %sum : f32 to f16
        memref.store %12, %out[%channel, %r, %c] : memref<?x?x?xf16>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?x?x?xf16>, %w: memref<?x3x3xf16>, %out: memref<?x?x?xf16>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c8 = arith.constant 8 : index
    %c32 = arith.constant 32 : index
    %channels = memref.dim %x, %c0 : memref<?x?x?xf16>
    %rows = memref.dim %x, %c1 : memref<?x?x?xf16>
    %cols = memref.dim %x, %c2 : memref<?x?x?xf16>
    %gx = arith.ceildivui %cols, %c32 : index
    %gy = arith.ceildivui %rows, %c8 : index
    gpu.launch_func @kernels::@depthwise_conv blocks in (%gx, %gy, %channels) threads in (%c32, %c8, %c1)
        args(%x : memref<?x?x?xf16>, %w : memref<?x3x3xf16>, %out : memref<?x?x?xf16>)
    return
  }
}
