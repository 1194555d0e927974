// Layer normalisation, one block a row, with tree reductions in workgroup memory.
!sums = memref<128xf32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @layernorm(%x: memref<?x?xf16>, %gain: memref<?xf16>, %shift: memref<?xf16>,
        %out: memref<?x?xf16>)
        workgroup(%sums: !sums, %squares: !sums) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %zero = arith.constant 0.0 : f32
      %k = arith.constant 1.0e-05 : f32
      %cols = memref.dim %x, %c1 : memref<?x?xf16>
      %r = gpu.block_id x
      %t = gpu.thread_id x
      %threads = gpu.block_dim x
      %sum, %square = scf.for %c = %t to %cols step %threads iter_args(%sum_in = %zero, %square_in = %zero) -> (f32, f32) {
        %0 = memref.load %x[%r, %c] : memref<?x?xf16>
        %v = arith.extf %0 : f16 to f32
        %sum1 = arith.addf %sum_in, %v : f32
        %square1 = math.fma %v, %v, %square_in : f32
        scf.yield %sum1, %square1 : f32, f32
      }
      memref.store %sum, %sums[%t] : !sums
      memref.store %square, %squares[%t] : !sums
      gpu.barrier
      %reach = scf.while (%reach_in = %c64) : (index) -> index {
        %again = arith.cmpi sgt, %reach_in, %c0 : index
        scf.condition(%again) %reach_in : index
      } do {
      ^bb0(%reach_now: index):
        %1 = arith.cmpi slt, %t, %reach_now : index
        scf.if %1 {
          %partner = arith.addi %t, %reach_now : index
          %2 = memref.load %sums[%t] : !sums
          %3 = memref.load %sums[%partner] : !sums
          %4 = arith.addf %2, %3 : f32
          memref.store %4, %sums[%t] : !sums
          %5 = memref.load %squares[%t] : !sums
          %6 = memref.load %squares[%partner] : !sums
          %7 = arith.addf %5, %6 : f32
          memref.store %7, %squares[%t] : !sums
        }
        gpu.barrier
        %reach1 = arith.shrui %reach_now, %c1 : index
        scf.yield %reach1 : index
      }
      %8 = arith.index_cast %cols : index to i32
      %count = arith.sitofp %8 : i32 to f32
      %9 = memref.load %sums[%c0] : !sums
      %mean = arith.divf %9, %count : f32
      %10 = memref.load %squares[%c0] : !sums
      %11 = arith.divf %10, %count : f32
      %12 = arith.mulf %mean, %mean : f32
      %13 = arith.subf %11, %12 : f32
      %14 = arith.addf %13, %k : f32
      %scale = math.rsqrt %14 : f32
      scf.for %c2 = %t to %cols step %threads {
        %15 = memref.load %x[%r, %c2] : memref<?x?xf16>
        %16 = arith.extf %15 : f16 to f32
        %17 = arith.subf %16, %mean : f32
        %normal = arith.mulf %17, %scale : f32
        %18 = memref.load %gain[%c2] : memref<?xf16>
        %19 = arith.extf %18 : f16 to f32
        %20 = memref.load %shift[%c2] : memref<?xf16>
        %21 = arith.extf %20 : f16 to f32
        %22 = math.fma %normal, %19, %21 : f32
        %23 = arith.truncf %22 : f32 to f16
        memref.store %23, %out[%r, %c2] : memref<?x?xf16>
      }
      gpu.return
    }
  }
  func.func @main(%x: memref<?x?xf16>, %gain: memref<?xf16>, %shift: memref<?xf16>,
      %out: memref<?x?xf16>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %gx = memref.dim %x, %c0 : memref<?x?xf16>
    gpu.launch_func @kernels::@layernorm blocks in (%gx, %c1, %c1) threads in (%c128, %c1, %c1)
        args(%x : memref<?x?xf16>, %gain : memref<?xf16>, %shift : memref<?xf16>,
            %out : memref<?x?xf16>)
    return
  }
}
