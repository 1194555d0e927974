// RUN: lowerdeck-opt %s --split-input-file --cast-address-spaces | FileCheck %s
// RUN: lowerdeck-opt %s --split-input-file --cast-address-spaces --cast-address-spaces | FileCheck %s

!shared = memref<4xf32, #gpu.address_space<workgroup>>

// CHECK-LABEL: func.func private @declared(memref<4xf32>, memref<*xf32>, f32) -> memref<4xf32>
func.func private @declared(!shared, memref<*xf32, 1>, f32) -> !shared

// A function that nothing calls keeps its signature.
// CHECK-LABEL: func.func @caller(
// CHECK-SAME:    %[[TILE:.*]]: memref<4xf32, #gpu.address_space<workgroup>>, %[[ANY:.*]]: memref<*xf32, 1>, %[[X:.*]]: f32)
// CHECK-NEXT:  %[[A:.*]] = memref.memory_space_cast %[[TILE]] : {{.*}} to memref<4xf32>
// CHECK-NEXT:  %[[B:.*]] = memref.memory_space_cast %[[ANY]] : {{.*}} to memref<*xf32>
// CHECK-NEXT:  %[[RESULT:.*]] = call @declared(%[[A]], %[[B]], %[[X]])
// CHECK-NEXT:  %[[BACK:.*]] = memref.memory_space_cast %[[RESULT]] : memref<4xf32> to memref<4xf32, #gpu.address_space<workgroup>>
// CHECK-NEXT:  return %[[BACK]]
func.func @caller(%tile: !shared, %any: memref<*xf32, 1>, %x: f32) -> !shared {
  %result = call @declared(%tile, %any, %x) : (!shared, memref<*xf32, 1>, f32) -> !shared
  return %result : !shared
}

// -----

!row = memref<4xf32, strided<[1], offset: ?>, 3>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @kernel(%{{.*}}: memref<4x4xf32, 3>
  // CHECK-COUNT-2: func.call @row({{.*}}) : (memref<4x4xf32>, index, i1) -> memref<4xf32, strided<[1], offset: ?>>
  gpu.func @kernel(%tile: memref<4x4xf32, 3>, %i: index, %c: i1, %x: f32) kernel {
    %first = func.call @row(%tile, %i, %c) : (memref<4x4xf32, 3>, index, i1) -> !row
    %second = func.call @row(%tile, %i, %c) : (memref<4x4xf32, 3>, index, i1) -> !row
    memref.store %x, %first[%i] : !row
    gpu.return
  }

  // The body keeps its types, and each return is cast.
  // CHECK-LABEL: func.func private @row(
  // CHECK-SAME:    %[[TILE:.*]]: memref<4x4xf32> {llvm.noalias}
  // CHECK-NEXT:  %[[SHARED:.*]] = memref.memory_space_cast %[[TILE]] : memref<4x4xf32> to memref<4x4xf32, 3>
  // CHECK-NEXT:  %[[ROW:.*]] = memref.subview %[[SHARED]]
  // CHECK:       memref.memory_space_cast %[[ROW]]
  // CHECK-NEXT:  return
  // CHECK:       memref.memory_space_cast %[[ROW]]
  // CHECK-NEXT:  return
  func.func private @row(%tile: memref<4x4xf32, 3> {llvm.noalias}, %i: index, %c: i1) -> !row {
    %row = memref.subview %tile[%i, 0] [1, 4] [1, 1] : memref<4x4xf32, 3> to !row
    cf.cond_br %c, ^one, ^other
  ^one:
    return %row : !row
  ^other:
    return %row : !row
  }
}

// -----

// One callee that already takes any space needs nothing more.
// CHECK-LABEL: func.func @different_spaces
// CHECK-NEXT:  memref.memory_space_cast
// CHECK-NEXT:  memref.memory_space_cast
// CHECK-NEXT:  call @generic
// CHECK-NEXT:  call @generic
// CHECK-NEXT:  return
func.func private @generic(memref<4xf32>)
func.func @different_spaces(%shared: memref<4xf32, 3>, %global: memref<4xf32, 1>) {
  %a = memref.memory_space_cast %shared : memref<4xf32, 3> to memref<4xf32>
  %b = memref.memory_space_cast %global : memref<4xf32, 1> to memref<4xf32>
  call @generic(%a) : (memref<4xf32>) -> ()
  call @generic(%b) : (memref<4xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @recursive(%{{.*}}: memref<4xf32>)
// CHECK:       call @recursive(%{{.*}}) : (memref<4xf32>) -> ()
func.func @recursive(%tile: memref<4xf32, 3>) {
  call @recursive(%tile) : (memref<4xf32, 3>) -> ()
  return
}

// -----

// A buffer resource does not fit in a generic pointer.
// CHECK-LABEL: func.func private @buffer(memref<4xf32, #amdgpu.address_space<fat_raw_buffer>>)
// CHECK-NOT:   memref.memory_space_cast
!buffer = memref<4xf32, #amdgpu.address_space<fat_raw_buffer>>
func.func private @buffer(!buffer)
func.func @passes_a_buffer(%buffer: !buffer) {
  call @buffer(%buffer) : (!buffer) -> ()
  return
}

// -----

// Whoever gets the function as a value calls it with the type that it has now.
// CHECK-LABEL: func.func private @as_value(memref<4xf32, 3>)
// CHECK-NOT:   memref.memory_space_cast
func.func private @as_value(memref<4xf32, 3>)
func.func @calls_both_ways(%tile: memref<4xf32, 3>) -> ((memref<4xf32, 3>) -> ()) {
  call @as_value(%tile) : (memref<4xf32, 3>) -> ()
  %function = func.constant @as_value : (memref<4xf32, 3>) -> ()
  return %function : (memref<4xf32, 3>) -> ()
}
