// (x - mean) / sqrt(variance + 1e-5) * gain along each row, computed in f32.
!x = tensor<12000x5120xbf16>
!wide = tensor<12000x5120xf32>
!rows = tensor<12000xf32>
!gain = tensor<5120xbf16>
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#col = affine_map<(m, n) -> (n)>
func.func @main(%x: !x, %gain: !gain) -> !x {
  %zeros = arith.constant dense<0.0> : !rows
  %count = arith.constant 5120.0 : f32
  %epsilon = arith.constant 1.0e-5 : f32
  %wide = arith.extf %x : !x to !wide
  %sums = linalg.reduce { arith.addf } ins(%wide : !wide) outs(%zeros : !rows) dimensions = [1]
  %empty = tensor.empty() : !wide
  %centred = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%wide, %sums : !wide, !rows) outs(%empty : !wide) {
  ^bb0(%v: f32, %sum: f32, %unused: f32):
    %mean = arith.divf %sum, %count : f32
    %r = arith.subf %v, %mean : f32
    linalg.yield %r : f32
  } -> !wide
  %squares = arith.mulf %centred, %centred : !wide
  %spreads = linalg.reduce { arith.addf } ins(%squares : !wide) outs(%zeros : !rows) dimensions = [1]
  %result = tensor.empty() : !x
  %y = linalg.generic {indexing_maps = [#all, #row, #col, #all], iterator_types = ["parallel", "parallel"]}
      ins(%centred, %spreads, %gain : !wide, !rows, !gain) outs(%result : !x) {
  ^bb0(%v: f32, %spread: f32, %g: bf16, %unused: bf16):
    %variance = arith.divf %spread, %count : f32
    %safe = arith.addf %variance, %epsilon : f32
    %scale = math.rsqrt %safe : f32
    %unit = arith.mulf %v, %scale : f32
    %g32 = arith.extf %g : bf16 to f32
    %scaled = arith.mulf %unit, %g32 : f32
    %r = arith.truncf %scaled : f32 to bf16
    linalg.yield %r : bf16
  } -> !x
  return %y : !x
}
