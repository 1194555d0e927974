func.func @main(%in: memref<2x128xf32>, %out: memref<2x128xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c128 = arith.constant 128 : index
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1)
             workgroup(%row : memref<128xf32, #gpu.address_space<workgroup>>) {
    %zero = arith.constant 0.0 : f32
    %half = arith.constant 0.5 : f32
    %x = memref.load %in[%b, %t] : memref<2x128xf32>
    %square = arith.mulf %x, %x : f32
    %grown = arith.addf %square, %x : f32
    %shifted = arith.subf %grown, %half : f32
    %weight = math.exp %shifted : f32
    memref.store %weight, %row[%t] : memref<128xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %total = scf.for %i = %c0 to %c128 step %c1 iter_args(%sum = %zero) -> f32 {
      %other = memref.load %row[%i] : memref<128xf32, #gpu.address_space<workgroup>>
      %more = arith.addf %sum, %other : f32
      scf.yield %more : f32
    }
    %share = arith.divf %weight, %total : f32
    memref.store %share, %out[%b, %t] : memref<2x128xf32>
    gpu.terminator
  }
  return
}
