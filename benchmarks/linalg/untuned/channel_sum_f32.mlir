// The sum of each channel of a batch of images.
!x = tensor<128x96x56x56xf32>
!y = tensor<96xf32>
func.func @main(%x: !x) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %y = linalg.reduce { arith.addf } ins(%x : !x) outs(%zeros : !y) dimensions = [0, 2, 3]
  return %y : !y
}
