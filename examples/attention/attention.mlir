// One head of attention in f16: softmax(Q * K^T / 8) * V, with a block for each query.
//
// `gain` scales Q and K, to stand for the large activations of a model's late layers. Products
// and sums are widened to f32, so the result is finite at any gain that f16 can hold.
!matrix = memref<64x64xf16>
!row = memref<64xf32, #gpu.address_space<workgroup>>

func.func @main(%gain: f16, %q: !matrix, %k: !matrix, %v: !matrix, %out: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%query, %by, %bz) in (%gx = %c64, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
             workgroup(%scores : !row, %weights : !row) {
    %zero = arith.constant 0.0 : f32
    %lowest = arith.constant 0xFF800000 : f32
    %scale = arith.constant 0.125 : f32

    // Thread t scores key t.
    %dot = scf.for %d = %c0 to %c64 step %c1 iter_args(%sum = %zero) -> f32 {
      %q_raw = memref.load %q[%query, %d] : !matrix
      %k_raw = memref.load %k[%t, %d] : !matrix
      %q_half = arith.mulf %q_raw, %gain : f16
      %k_half = arith.mulf %k_raw, %gain : f16
      %q_wide = arith.extf %q_half : f16 to f32
      %k_wide = arith.extf %k_half : f16 to f32
      %product = arith.mulf %q_wide, %k_wide : f32
      %more = arith.addf %sum, %product : f32
      scf.yield %more : f32
    }
    %score = arith.mulf %dot, %scale : f32
    memref.store %score, %scores[%t] : !row
    gpu.barrier

    %highest = scf.for %key = %c0 to %c64 step %c1 iter_args(%most = %lowest) -> f32 {
      %other = memref.load %scores[%key] : !row
      %higher = arith.maximumf %most, %other : f32
      scf.yield %higher : f32
    }
    %shifted = arith.subf %score, %highest : f32
    %weight = math.exp %shifted : f32
    memref.store %weight, %weights[%t] : !row
    gpu.barrier

    // Thread t mixes feature t of the values.
    %mixed, %total = scf.for %key = %c0 to %c64 step %c1
        iter_args(%sum = %zero, %mass = %zero) -> (f32, f32) {
      %w = memref.load %weights[%key] : !row
      %w_half = arith.truncf %w : f32 to f16
      %v_half = memref.load %v[%key, %t] : !matrix
      %w_wide = arith.extf %w_half : f16 to f32
      %v_wide = arith.extf %v_half : f16 to f32
      %product = arith.mulf %w_wide, %v_wide : f32
      %more = arith.addf %sum, %product : f32
      %heavier = arith.addf %mass, %w_wide : f32
      scf.yield %more, %heavier : f32, f32
    }
    %mean = arith.divf %mixed, %total : f32
    %result = arith.truncf %mean : f32 to f16
    memref.store %result, %out[%query, %t] : !matrix
    gpu.terminator
  }
  return
}
