// RUN: lowerdeck-opt %s --lower-reshapes --canonicalize | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @two_dynamic_sizes
  // CHECK:       %[[ROW:.*]] = arith.muli %arg2, %c3
  // CHECK:       memref.reinterpret_cast %arg0 to offset: [5], sizes: [%arg1, %arg2], strides: [%[[ROW]], 3]
  func.func @two_dynamic_sizes(%x: memref<?xf32, strided<[3], offset: 5>>, %m: index, %n: index)
      -> memref<?x?xf32, strided<[?, 3], offset: 5>> {
    %y = memref.expand_shape %x [[0, 1]] output_shape [%m, %n]
        : memref<?xf32, strided<[3], offset: 5>> into memref<?x?xf32, strided<[?, 3], offset: 5>>
    return %y : memref<?x?xf32, strided<[?, 3], offset: 5>>
  }

  // CHECK-LABEL: func.func @narrow_shape
  // CHECK:       %[[ROWS:.*]] = arith.index_cast %{{.*}} : i32 to index
  // CHECK:       memref.reinterpret_cast %arg0 to offset: [0], sizes: [%[[ROWS]], 8], strides: [8, 1]
  func.func @narrow_shape(%x: memref<?xf32>, %shape: memref<2xi32>) -> memref<?x8xf32> {
    %any = memref.cast %x : memref<?xf32> to memref<*xf32>
    %y = memref.reshape %any(%shape) : (memref<*xf32>, memref<2xi32>) -> memref<?x8xf32>
    return %y : memref<?x8xf32>
  }

  // CHECK-LABEL: func.func @through_unranked
  // CHECK-NOT:   memref<*xf32>
  func.func @through_unranked(%x: memref<4xf32>) -> memref<?xf32> {
    %any = memref.cast %x : memref<4xf32> to memref<*xf32>
    %y = memref.cast %any : memref<*xf32> to memref<?xf32>
    return %y : memref<?xf32>
  }

  // CHECK-LABEL: func.func @unchanged
  // CHECK-NEXT:  memref.expand_shape
  func.func @unchanged(%x: memref<?xf32>, %m: index) -> memref<?x4xf32> {
    %y = memref.expand_shape %x [[0, 1]] output_shape [%m, 4] : memref<?xf32> into memref<?x4xf32>
    return %y : memref<?x4xf32>
  }
}
