// The sums of very short rows.
!x = tensor<3000000x20xf32>
!y = tensor<3000000xf32>
func.func @main(%x: !x) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %y = linalg.reduce { arith.addf } ins(%x : !x) outs(%zeros : !y) dimensions = [1]
  return %y : !y
}
