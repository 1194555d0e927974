// A load claims 16-byte alignment at every second element.
// Finding: misaligned
func.func @main(%data: memref<256xi32>, %flag: memref<1xi32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %c192 = arith.constant 192 : index
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %start = arith.muli %t, %c2 : index
    %four = vector.load %data[%start] {alignment = 16} : memref<256xi32>, vector<4xi32>  // here
    %sum = vector.reduction <add>, %four : vector<4xi32> into i32
    %to = arith.addi %t, %c192 : index
    memref.store %sum, %data[%to] : memref<256xi32>
    gpu.terminator
  }
  return
}
