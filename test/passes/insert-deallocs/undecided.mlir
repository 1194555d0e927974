// RUN: lowerdeck-opt %s --allow-unregistered-dialect --check-leaks --verify-diagnostics -o %t.checked
// RUN: lowerdeck-opt %s --allow-unregistered-dialect --insert-deallocs --verify-diagnostics -o %t.mended
// RUN: diff %t.checked %t.mended

// expected-note @below {{the callee has no body}}
func.func private @external() -> memref<f32>

func.func @external_result() {
  // expected-warning @below {{cannot decide who frees the result of this call to @external}}
  %a = call @external() : () -> memref<f32>
  return
}

func.func @foreign_op() {
  // expected-warning @below {{cannot decide who frees}}
  %a = memref.alloc() : memref<f32>
  // expected-note @below {{'mine.consume' may keep it or free it}}
  "mine.consume"(%a) : (memref<f32>) -> ()
  return
}

func.func @address_taken() -> index {
  // expected-warning @below {{cannot decide who frees}}
  %a = memref.alloc() : memref<f32>
  %address = memref.extract_aligned_pointer_as_index %a : memref<f32> -> index
  // expected-note @below {{its address is passed on here}}
  return %address : index
}

func.func @last_iteration_frees() {
  %c7 = arith.constant 7 : index
  // expected-warning @below {{cannot decide who frees}}
  %a = memref.alloc() : memref<f32>
  affine.for %i = 0 to 8 {
    %is_last = arith.cmpi eq, %i, %c7 : index
    scf.if %is_last {
      // expected-note @below {{it is freed here on some iterations of a loop}}
      memref.dealloc %a : memref<f32>
    }
  }
  return
}
