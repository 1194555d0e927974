// The source of format-1.bundle, which stands for the bundles that users keep: never remake it.
module attributes {gpu.container_module} {
  memref.global "private" constant @weights : memref<4xf32> = dense<[1.0, 2.0, 3.0, 4.0]>
  func.func @main(%x: memref<4xf32>, %bias: f32) -> memref<4xf32> {
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %weights = memref.get_global @weights : memref<4xf32>
    %y = gpu.alloc() : memref<4xf32>
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
      %v = memref.load %x[%tx] : memref<4xf32>
      %w = memref.load %weights[%tx] : memref<4xf32>
      %r = math.fma %v, %w, %bias : f32
      memref.store %r, %y[%tx] : memref<4xf32>
      gpu.terminator
    }
    return %y : memref<4xf32>
  }
}
