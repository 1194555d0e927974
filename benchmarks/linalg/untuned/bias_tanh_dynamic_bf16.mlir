// tanh(x + bias) at any size, computed in f32.
!x = tensor<?x?xbf16>
!bias = tensor<?xbf16>
#all = affine_map<(m, n) -> (m, n)>
#col = affine_map<(m, n) -> (n)>
func.func @main(%x: !x, %bias: !bias) -> !x {
  %y = linalg.generic {indexing_maps = [#all, #col, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %bias : !x, !bias) outs(%x : !x) {
  ^bb0(%v: bf16, %b: bf16, %unused: bf16):
    %v32 = arith.extf %v : bf16 to f32
    %b32 = arith.extf %b : bf16 to f32
    %sum = arith.addf %v32, %b32 : f32
    %tanh = math.tanh %sum : f32
    %r = arith.truncf %tanh : f32 to bf16
    linalg.yield %r : bf16
  } -> !x
  return %y : !x
}
