// One pre-norm transformer layer in f16: RMSNorm, causal attention, RMSNorm, SwiGLU.
// 2048 tokens (s, t) of width 4096 (d), 32 heads (h) of 128 (e), and 14336 hidden units (f).
// Sums are in f32. The sizes appear in these aliases only.

!tokens = tensor<2048x4096xf16>
!tokens32 = tensor<2048x4096xf32>
!per_token = tensor<2048xf32>
!gain = tensor<4096xf16>
!to_heads = tensor<4096x32x128xf16>
!heads = tensor<2048x32x128xf16>
!heads32 = tensor<2048x32x128xf32>
!scores = tensor<32x2048x2048xf32>
!weights = tensor<32x2048x2048xf16>
!from_heads = tensor<32x128x4096xf16>
!to_hidden = tensor<4096x14336xf16>
!hidden = tensor<2048x14336xf16>
!hidden32 = tensor<2048x14336xf32>
!from_hidden = tensor<14336x4096xf16>

#all = affine_map<(s, d) -> (s, d)>
#row = affine_map<(s, d) -> (s)>
#column = affine_map<(s, d) -> (d)>
#cube = affine_map<(h, s, t) -> (h, s, t)>

func.func private @as_float(%size: index) -> f32 {
  %integer = arith.index_cast %size : index to i32
  %float = arith.sitofp %integer : i32 to f32
  return %float : f32
}

func.func private @rms_norm(%x: !tokens, %gain: !gain) -> !tokens {
  %c1 = arith.constant 1 : index
  %size = tensor.dim %x, %c1 : !tokens
  %width = func.call @as_float(%size) : (index) -> f32
  %epsilon = arith.constant 1.0e-6 : f32
  %zeros = arith.constant dense<0.0> : !per_token
  %wide = arith.extf %x : !tokens to !tokens32
  %squares = arith.mulf %wide, %wide : !tokens32
  %sums = linalg.reduce { arith.addf } ins(%squares : !tokens32) outs(%zeros : !per_token)
      dimensions = [1]
  %empty = tensor.empty() : !tokens
  %y = linalg.generic {indexing_maps = [#all, #row, #column, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%wide, %sums, %gain : !tokens32, !per_token, !gain) outs(%empty : !tokens) {
  ^bb0(%v: f32, %sum: f32, %g: f16, %unused: f16):
    %mean = arith.divf %sum, %width : f32
    %safe = arith.addf %mean, %epsilon : f32
    %scale = math.rsqrt %safe : f32
    %unit = arith.mulf %v, %scale : f32
    %g32 = arith.extf %g : f16 to f32
    %scaled = arith.mulf %unit, %g32 : f32
    %r = arith.truncf %scaled : f32 to f16
    linalg.yield %r : f16
  } -> !tokens
  return %y : !tokens
}

func.func private @split_into_heads(%x: !tokens, %w: !to_heads) -> !heads {
  %zeros = arith.constant dense<0.0> : !heads32
  %sums = linalg.contract indexing_maps = [affine_map<(s, h, e, d) -> (s, d)>,
                                           affine_map<(s, h, e, d) -> (d, h, e)>,
                                           affine_map<(s, h, e, d) -> (s, h, e)>]
      ins(%x, %w : !tokens, !to_heads) outs(%zeros : !heads32) -> !heads32
  %y = arith.truncf %sums : !heads32 to !heads
  return %y : !heads
}

func.func private @attend(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %no_scores = arith.constant dense<0.0> : !scores
  %scores = linalg.contract indexing_maps = [affine_map<(h, s, t, e) -> (s, h, e)>,
                                             affine_map<(h, s, t, e) -> (t, h, e)>,
                                             affine_map<(h, s, t, e) -> (h, s, t)>]
      ins(%q, %k : !heads, !heads) outs(%no_scores : !scores) -> !scores

  %c2 = arith.constant 2 : index
  %size = tensor.dim %q, %c2 : !heads
  %width = func.call @as_float(%size) : (index) -> f32
  %root = math.sqrt %width : f32
  %never = arith.constant 0xFF800000 : f32
  %empty = tensor.empty() : !scores
  %masked = linalg.generic {indexing_maps = [#cube, #cube],
                            iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%scores : !scores) outs(%empty : !scores) {
  ^bb0(%score: f32, %unused: f32):
    %s = linalg.index 1 : index
    %t = linalg.index 2 : index
    %visible = arith.cmpi ule, %t, %s : index
    %scaled = arith.divf %score, %root : f32
    %r = arith.select %visible, %scaled, %never : f32
    linalg.yield %r : f32
  } -> !scores
  %softmax = linalg.softmax dimension(2) ins(%masked : !scores) outs(%empty : !scores) -> !scores
  %weights = arith.truncf %softmax : !scores to !weights

  %zeros = arith.constant dense<0.0> : !heads32
  %sums = linalg.contract indexing_maps = [affine_map<(s, h, e, t) -> (h, s, t)>,
                                           affine_map<(s, h, e, t) -> (t, h, e)>,
                                           affine_map<(s, h, e, t) -> (s, h, e)>]
      ins(%weights, %v : !weights, !heads) outs(%zeros : !heads32) -> !heads32
  %y = arith.truncf %sums : !heads32 to !heads
  return %y : !heads
}

func.func private @swiglu(%x: !tokens, %w_gate: !to_hidden, %w_up: !to_hidden) -> !hidden {
  %zeros = arith.constant dense<0.0> : !hidden32
  %ones = arith.constant dense<1.0> : !hidden32
  %up32 = linalg.matmul ins(%x, %w_up : !tokens, !to_hidden) outs(%zeros : !hidden32) -> !hidden32
  %gate = linalg.matmul ins(%x, %w_gate : !tokens, !to_hidden) outs(%zeros : !hidden32) -> !hidden32
  %negated = arith.negf %gate : !hidden32
  %exponential = math.exp %negated : !hidden32
  %divisor = arith.addf %exponential, %ones : !hidden32
  %silu = arith.divf %gate, %divisor : !hidden32
  %product = arith.mulf %silu, %up32 : !hidden32
  %y = arith.truncf %product : !hidden32 to !hidden
  return %y : !hidden
}

func.func @main(%x: !tokens, %attention_gain: !gain, %w_q: !to_heads, %w_k: !to_heads,
                %w_v: !to_heads, %w_out: !from_heads, %mlp_gain: !gain, %w_gate: !to_hidden,
                %w_up: !to_hidden, %w_down: !from_hidden) -> !tokens {
  %normal = func.call @rms_norm(%x, %attention_gain) : (!tokens, !gain) -> !tokens
  %q = func.call @split_into_heads(%normal, %w_q) : (!tokens, !to_heads) -> !heads
  %k = func.call @split_into_heads(%normal, %w_k) : (!tokens, !to_heads) -> !heads
  %v = func.call @split_into_heads(%normal, %w_v) : (!tokens, !to_heads) -> !heads
  %context = func.call @attend(%q, %k, %v) : (!heads, !heads, !heads) -> !heads

  // Each residual is where its product's sum starts.
  %x32 = arith.extf %x : !tokens to !tokens32
  %middle32 = linalg.contract indexing_maps = [affine_map<(s, d, h, e) -> (s, h, e)>,
                                               affine_map<(s, d, h, e) -> (h, e, d)>,
                                               affine_map<(s, d, h, e) -> (s, d)>]
      ins(%context, %w_out : !heads, !from_heads) outs(%x32 : !tokens32) -> !tokens32
  %middle = arith.truncf %middle32 : !tokens32 to !tokens

  %renormal = func.call @rms_norm(%middle, %mlp_gain) : (!tokens, !gain) -> !tokens
  %hidden = func.call @swiglu(%renormal, %w_gate, %w_up) : (!tokens, !to_hidden, !to_hidden) -> !hidden
  %y32 = linalg.matmul ins(%hidden, %w_down : !hidden, !from_hidden) outs(%middle32 : !tokens32) -> !tokens32
  %y = arith.truncf %y32 : !tokens32 to !tokens
  return %y : !tokens
}
