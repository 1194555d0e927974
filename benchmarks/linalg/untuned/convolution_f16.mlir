// A 3x3 convolution with channels last.
!a = tensor<32x58x58x128xf16>
!b = tensor<3x3x128x256xf16>
!sums = tensor<32x56x56x256xf32>
!c = tensor<32x56x56x256xf16>
func.func @main(%a: !a, %b: !b) -> !c {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sums
  %init = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.conv_2d_nhwc_hwcf ins(%a, %b : !a, !b) outs(%init : !sums) -> !sums
  %c = arith.truncf %sums : !sums to !c
  return %c : !c
}
