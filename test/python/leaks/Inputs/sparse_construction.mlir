// Tensors read from a file, filled by insertion, and assembled from parts.
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#List = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

func.func private @getTensorFilename(index) -> !llvm.ptr

func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1.0 : f64

  %file = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
  %read = sparse_tensor.new %file : !llvm.ptr to tensor<?x?xf64, #CSR> // LEAK
  sparse_tensor.print %read : tensor<?x?xf64, #CSR>

  %empty = bufferization.alloc_tensor() : tensor<64xf64, #List> // LEAK
  %filled = scf.for %i = %c0 to %c64 step %c2 iter_args(%list = %empty) -> tensor<64xf64, #List> {
    %longer = tensor.insert %one into %list[%i] : tensor<64xf64, #List>
    scf.yield %longer : tensor<64xf64, #List>
  }
  %list = sparse_tensor.load %filled hasInserts : tensor<64xf64, #List>
  sparse_tensor.print %list : tensor<64xf64, #List>

  %positions = arith.constant dense<[0, 2]> : tensor<2xindex>
  %coordinates = arith.constant dense<[1, 5]> : tensor<2xindex>
  %values = arith.constant dense<[4.0, 7.0]> : tensor<2xf64>
  %whole = sparse_tensor.assemble (%positions, %coordinates), %values // LEAK
      : (tensor<2xindex>, tensor<2xindex>), tensor<2xf64> to tensor<8xf64, #List>
  sparse_tensor.print %whole : tensor<8xf64, #List>
  return
}
