// Softmax of each row by 32 threads, which reduce with shuffles.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @softmax(%x: memref<?x?xf16>, %out: memref<?x?xf16>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %c5 = arith.constant 5 : index
      %c32 = arith.constant 32 : index
      %zero = arith.constant 0.0 : f32
      %one = arith.constant 1.0 : f32
      %lowest = arith.constant 0xFF800000 : f32
      %c32_i32 = arith.constant 32 : i32
      %rows = memref.dim %x, %c0 : memref<?x?xf16>
      %cols = memref.dim %x, %c1 : memref<?x?xf16>
      %lane = gpu.thread_id x
      %0 = gpu.block_id x
      %1 = arith.muli %0, %c4 : index
      %2 = gpu.thread_id y
      %r = arith.addi %1, %2 : index
      %3 = arith.cmpi slt, %r, %rows : index
      scf.if %3 {
        %top = scf.for %c = %lane to %cols step %c32 iter_args(%top_in = %lowest) -> f32 {
          %4 = memref.load %x[%r, %c] : memref<?x?xf16>
          %5 = arith.extf %4 : f16 to f32
          %top1 = arith.maximumf %top_in, %5 : f32
          scf.yield %top1 : f32
        }
        %top2 = scf.for %k = %c0 to %c5 step %c1 iter_args(%top_in1 = %top) -> f32 {
          %6 = arith.shli %c1, %k : index
          %7 = arith.index_cast %6 : index to i32
          %other, %valid = gpu.shuffle xor %top_in1, %7, %c32_i32 : f32
          %top3 = arith.maximumf %top_in1, %other : f32
          scf.yield %top3 : f32
        }
        %sum = scf.for %c2 = %lane to %cols step %c32 iter_args(%sum_in = %zero) -> f32 {
          %8 = memref.load %x[%r, %c2] : memref<?x?xf16>
          %9 = arith.extf %8 : f16 to f32
          %10 = arith.subf %9, %top2 : f32
          %11 = math.exp %10 : f32
          %sum1 = arith.addf %sum_in, %11 : f32
          scf.yield %sum1 : f32
        }
        %sum2 = scf.for %k1 = %c0 to %c5 step %c1 iter_args(%sum_in1 = %sum) -> f32 {
          %12 = arith.shli %c1, %k1 : index
          %13 = arith.index_cast %12 : index to i32
          %other1, %valid1 = gpu.shuffle xor %sum_in1, %13, %c32_i32 : f32
          %sum3 = arith.addf %sum_in1, %other1 : f32
          scf.yield %sum3 : f32
        }
        %inverse = arith.divf %one, %sum2 : f32
        scf.for %c3 = %lane to %cols step %c32 {
          %14 = memref.load %x[%r, %c3] : memref<?x?xf16>
          %15 = arith.extf %14 : f16 to f32
          %16 = arith.subf %15, %top2 : f32
          %17 = math.exp %16 : f32
          %18 = arith.mulf %17, %inverse : f32
          %19 = arith.truncf %18 : f32 to f16
          memref.store %19, %out[%r, %c3] : memref<?x?xf16>
        }
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?x?xf16>, %out: memref<?x?xf16>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c32 = arith.constant 32 : index
    %rows = memref.dim %x, %c0 : memref<?x?xf16>
    %gx = arith.ceildivui %rows, %c4 : index
    gpu.launch_func @kernels::@softmax blocks in (%gx, %c1, %c1) threads in (%c32, %c4, %c1)
        args(%x : memref<?x?xf16>, %out : memref<?x?xf16>)
    return
  }
}
