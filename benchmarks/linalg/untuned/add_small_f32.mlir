// An addition that one launch's latency dwarfs.
!x = tensor<1000x37xf32>
func.func @main(%a: !x, %b: !x) -> !x {
  %y = arith.addf %a, %b : !x
  return %y : !x
}
