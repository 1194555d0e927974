// Both buffers are in use until the host has waited for the stream.
func.func @main() {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7 : i32
  %input = memref.alloc() : memref<1xi32> // LEAK
  %output = memref.alloca() : memref<1xi32>
  memref.store %seven, %input[%c0] : memref<1xi32>
  %stream = gpu.wait async
  %device, %allocated = gpu.alloc async [%stream] () : memref<1xi32> // LEAK
  %sent = gpu.memcpy async [%allocated] %device, %input : memref<1xi32>, memref<1xi32>
  %received = gpu.memcpy async [%sent] %output, %device : memref<1xi32>, memref<1xi32>
  gpu.wait [%received]
  %back = memref.load %output[%c0] : memref<1xi32>
  vector.print %back : i32
  return
}
