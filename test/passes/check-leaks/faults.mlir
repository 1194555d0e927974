// RUN: lowerdeck-opt %s --split-input-file --check-leaks --verify-diagnostics

func.func @one_branch(%done: i1) {
  // expected-error @below {{leak: the memory that 'memref.alloc' allocates is not freed on every path}}
  %a = memref.alloc() : memref<f32>
  // expected-note @below {{the condition is false here}}
  scf.if %done {
    memref.dealloc %a : memref<f32>
  }
  // expected-note @below {{the function returns here without freeing it}}
  return
}

// -----

func.func @early_return(%n: i32) {
  // expected-error @below {{leak: the memory that 'gpu.alloc' allocates}}
  %a = gpu.alloc () : memref<f32>
  // expected-note @below {{case 7 is taken here}}
  cf.switch %n : i32, [default: ^free, 7: ^leave]
^leave:
  // expected-note @below {{the function returns here}}
  return
^free:
  gpu.dealloc %a : memref<f32>
  return
}

// -----

func.func @make() -> tensor<4xf32> {
  %t = bufferization.alloc_tensor() : tensor<4xf32>
  return %t : tensor<4xf32>
}

func.func @call_result() {
  // expected-error @below {{leak: the result of this call to @make is never freed}}
  %t = call @make() : () -> tensor<4xf32>
  // expected-note @below {{the function returns here}}
  return
}

// -----

func.func @destination_is_read_again(%t: tensor<4xf32>, %x: f32, %i: index) -> (f32, f32) {
  // expected-error @below {{leak: the memory that 'tensor.insert' allocates is never freed}}
  %copy = tensor.insert %x into %t[%i] : tensor<4xf32>
  %old = tensor.extract %t[%i] : tensor<4xf32>
  %new = tensor.extract %copy[%i] : tensor<4xf32>
  // expected-note @below {{the function returns here}}
  return %old, %new : f32, f32
}

// -----

func.func @freed_in_each_iteration() {
  // expected-note @below {{the buffer is allocated here}}
  %a = memref.alloc() : memref<f32>
  affine.for %i = 0 to 8 {
    // expected-error @below {{double free}}
    // expected-note @below {{it was freed here}}
    memref.dealloc %a : memref<f32>
  }
  return
}

// -----

func.func @release(%a: memref<4xf32>) {
  memref.dealloc %a : memref<4xf32>
  return
}

func.func @view_outlives_buffer(%i: index) -> f32 {
  // expected-note @below {{the buffer is allocated here}}
  %a = memref.alloc() : memref<4xf32>
  %half = memref.subview %a[0] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1]>>
  // expected-note @below {{it was freed here}}
  call @release(%a) : (memref<4xf32>) -> ()
  // expected-error @below {{use after free}}
  %x = memref.load %half[%i] : memref<2xf32, strided<[1]>>
  return %x : f32
}

// -----

func.func @bad_frees() {
  // expected-note @below {{allocated here}}
  %stack = memref.alloca() : memref<f32>
  // expected-error @below {{free of memory that is not on the heap}}
  memref.dealloc %stack : memref<f32>
  // expected-note @below {{allocated here}}
  %device = gpu.alloc () : memref<f32>
  // expected-error @below {{free with the wrong allocator}}
  memref.dealloc %device : memref<f32>
  return
}

// -----

// expected-error @below {{lowerdeck.ownership must be "owned" or "borrowed"}}
func.func private @misspelt(memref<f32> {lowerdeck.ownership = "mine"})

// -----

func.func @freed_after_the_first_iteration() {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  // expected-note @below {{allocated here}}
  %a = memref.alloc() : memref<f32>
  // expected-note @below {{the loop runs again}}
  scf.for %i = %c1 to %c9 step %c1 {
    %repeats = arith.cmpi ne, %i, %c1 : index
    scf.if %repeats {
      // expected-error @+2 {{double free}}
      // expected-note @below {{it was freed here}}
      memref.dealloc %a : memref<f32>
    }
  }
  return
}
