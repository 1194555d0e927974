// The sparse tensor is freed, and its dense copies are forgotten.
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @show(%matrix: tensor<2x3xf64, #CSR>) {
  %c1 = arith.constant 1 : index
  %dense = sparse_tensor.convert %matrix : tensor<2x3xf64, #CSR> to tensor<?x?xf64> // LEAK
  %fixed = tensor.cast %dense : tensor<?x?xf64> to tensor<2x3xf64>
  %element = tensor.extract %fixed[%c1, %c1] : tensor<2x3xf64>
  vector.print %element : f64
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %constant = arith.constant dense<[[1.0, 0.0, 2.0], [0.0, 3.0, 0.0]]> : tensor<2x3xf64>
  %sparse = sparse_tensor.convert %constant : tensor<2x3xf64> to tensor<2x3xf64, #CSR>
  %dense = sparse_tensor.convert %sparse : tensor<2x3xf64, #CSR> to tensor<2x3xf64> // LEAK
  %all = vector.transfer_read %dense[%c0, %c0], %zero : tensor<2x3xf64>, vector<2x3xf64>
  vector.print %all : vector<2x3xf64>
  call @show(%sparse) : (tensor<2x3xf64, #CSR>) -> ()
  bufferization.dealloc_tensor %sparse : tensor<2x3xf64, #CSR>
  return
}
