// The position of the largest element of each row.
!x = tensor<512x50257xf32>
!peaks = tensor<512xf32>
!places = tensor<512xi64>
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
func.func @main(%x: !x) -> !places {
  %lowest = arith.constant dense<0xFF800000> : !peaks
  %zeros = arith.constant dense<0> : !places
  %y:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%lowest, %zeros : !peaks, !places) {
  ^bb0(%v: f32, %peak: f32, %place: i64):
    %n = linalg.index 1 : index
    %here = arith.index_cast %n : index to i64
    %higher = arith.cmpf ogt, %v, %peak : f32
    %next_peak = arith.maximumf %v, %peak : f32
    %next_place = arith.select %higher, %here, %place : i64
    linalg.yield %next_peak, %next_place : f32, i64
  } -> (!peaks, !places)
  return %y#1 : !places
}
