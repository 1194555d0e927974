// The sum of every element.
!x = tensor<6000x10000xf32>
!y = tensor<f32>
func.func @main(%x: !x) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %y = linalg.reduce { arith.addf } ins(%x : !x) outs(%zeros : !y) dimensions = [0, 1]
  return %y : !y
}
