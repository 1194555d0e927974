func.func @main() {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7 : i32
  %input = memref.alloca() : memref<1xi32>
  %output = memref.alloca() : memref<1xi32>
  memref.store %seven, %input[%c0] : memref<1xi32>
  %device = gpu.alloc () : memref<1xi32> // LEAK
  gpu.memcpy %device, %input : memref<1xi32>, memref<1xi32>
  gpu.memcpy %output, %device : memref<1xi32>, memref<1xi32>
  %back = memref.load %output[%c0] : memref<1xi32>
  vector.print %back : i32
  return
}
