// Calls return a new sparse tensor, a copy of a constant, and their own argument.
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @square(%a: tensor<2x2xf64, #CSR>) -> tensor<2x2xf64, #CSR> {
  %empty = tensor.empty() : tensor<2x2xf64, #CSR>
  %product = linalg.matmul ins(%a, %a : tensor<2x2xf64, #CSR>, tensor<2x2xf64, #CSR>)
      outs(%empty : tensor<2x2xf64, #CSR>) -> tensor<2x2xf64, #CSR>
  return %product : tensor<2x2xf64, #CSR>
}

func.func @accumulate(%a: tensor<2x2xf64, #CSR>, %x: tensor<2xf64>, %y: tensor<2xf64>) -> tensor<2xf64> {
  %sum = linalg.matvec ins(%a, %x : tensor<2x2xf64, #CSR>, tensor<2xf64>)
      outs(%y : tensor<2xf64>) -> tensor<2xf64>
  return %sum : tensor<2xf64>
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %constant = arith.constant dense<[[1.0, 2.0], [0.0, 3.0]]> : tensor<2x2xf64>
  %ones = arith.constant dense<1.0> : tensor<2xf64>
  %a = sparse_tensor.convert %constant : tensor<2x2xf64> to tensor<2x2xf64, #CSR>
  %b = call @square(%a) : (tensor<2x2xf64, #CSR>) -> tensor<2x2xf64, #CSR> // LEAK
  %once = call @accumulate(%b, %ones, %ones) // LEAK
      : (tensor<2x2xf64, #CSR>, tensor<2xf64>, tensor<2xf64>) -> tensor<2xf64>
  %twice = call @accumulate(%a, %ones, %once)
      : (tensor<2x2xf64, #CSR>, tensor<2xf64>, tensor<2xf64>) -> tensor<2xf64>
  %element = tensor.extract %twice[%c1] : tensor<2xf64>
  vector.print %element : f64
  bufferization.dealloc_tensor %a : tensor<2x2xf64, #CSR>
  return
}
