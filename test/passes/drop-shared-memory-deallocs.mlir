// RUN: lowerdeck-opt %s --drop-shared-memory-deallocs | FileCheck %s

// CHECK-LABEL:   func.func @both_spellings
// CHECK-COUNT-2: memref.alloc
// CHECK-NEXT:    return
func.func @both_spellings(%unranked: memref<*xf32, 3>) {
  %named = memref.alloc() : memref<8xf32, #gpu.address_space<workgroup>>
  %numbered = memref.alloc() : memref<8xf32, 3>
  memref.dealloc %named : memref<8xf32, #gpu.address_space<workgroup>>
  memref.dealloc %numbered : memref<8xf32, 3>
  memref.dealloc %unranked : memref<*xf32, 3>
  return
}

// CHECK-LABEL: func.func @cast_to_generic
// CHECK:       memref.memory_space_cast
// CHECK-NEXT:  return
func.func @cast_to_generic() {
  %tile = memref.alloc() : memref<8xf32, 3>
  %generic = memref.memory_space_cast %tile : memref<8xf32, 3> to memref<8xf32>
  memref.dealloc %generic : memref<8xf32>
  return
}

// CHECK-LABEL:   func.func @other_spaces_stay
// CHECK-COUNT-5: memref.dealloc
func.func @other_spaces_stay(
    %default: memref<8xf32>, %one: memref<8xf32, 1>, %thirty: memref<8xf32, 30>,
    %global: memref<8xf32, #gpu.address_space<global>>,
    %private: memref<8xf32, #gpu.address_space<private>>) {
  memref.dealloc %default : memref<8xf32>
  memref.dealloc %one : memref<8xf32, 1>
  memref.dealloc %thirty : memref<8xf32, 30>
  memref.dealloc %global : memref<8xf32, #gpu.address_space<global>>
  memref.dealloc %private : memref<8xf32, #gpu.address_space<private>>
  return
}

// CHECK-LABEL: func.func @in_a_launch
// CHECK:       memref.alloc
// CHECK-NEXT:  gpu.terminator
func.func @in_a_launch(%n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%x, %y, %z) in (%sx = %n, %sy = %n, %sz = %n) {
    %tile = memref.alloc() : memref<8xf32, 3>
    memref.dealloc %tile : memref<8xf32, 3>
    gpu.terminator
  }
  return
}

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @in_a_branch
  // CHECK-NOT:   memref.dealloc
  gpu.func @in_a_branch(%condition: i1) kernel {
    %tile = memref.alloc() : memref<8xf32, 3>
    scf.if %condition {
      memref.dealloc %tile : memref<8xf32, 3>
    }
    gpu.return
  }
}
