// RUN: lowerdeck-opt %s --legalize-symbol-names | FileCheck %s

module attributes {gpu.container_module} {
  // CHECK-LABEL: gpu.module @first
  // CHECK-NEXT:  llvm.func @vprintf
  // CHECK-NEXT:  llvm.mlir.global internal constant @text(
  // CHECK-NEXT:  llvm.func @a_b_1()
  // CHECK:       llvm.func @a_b()
  // CHECK:       llvm.func @s_2d()
  gpu.module @first {
    llvm.func @vprintf(!llvm.ptr, !llvm.ptr) -> i32
    llvm.mlir.global internal constant @text("one")
    llvm.func @a.b() attributes {gpu.kernel} { llvm.return }
    llvm.func @a_b() attributes {gpu.kernel} { llvm.return }
    llvm.func @"2d"() attributes {gpu.kernel} { llvm.return }
  }

  // CHECK-LABEL: gpu.module @second
  // CHECK-NEXT:  llvm.func @vprintf
  // CHECK-NEXT:  llvm.mlir.global internal constant @text_1(
  // CHECK-NEXT:  llvm.func @a_b_2()
  // CHECK-NEXT:  llvm.mlir.addressof @text_1
  gpu.module @second {
    llvm.func @vprintf(!llvm.ptr, !llvm.ptr) -> i32
    llvm.mlir.global internal constant @text("two")
    llvm.func @a_b() attributes {gpu.kernel} {
      %text = llvm.mlir.addressof @text : !llvm.ptr
      llvm.return
    }
  }

  // CHECK-LABEL: func.func @host.side
  // CHECK-NEXT:  gpu.launch_func @first::@a_b_1 blocks
  // CHECK-NEXT:  gpu.launch_func @first::@a_b blocks
  // CHECK-NEXT:  gpu.launch_func @second::@a_b_2 blocks
  func.func @host.side(%n: index) {
    gpu.launch_func @first::@a.b blocks in (%n, %n, %n) threads in (%n, %n, %n)
    gpu.launch_func @first::@a_b blocks in (%n, %n, %n) threads in (%n, %n, %n)
    gpu.launch_func @second::@a_b blocks in (%n, %n, %n) threads in (%n, %n, %n)
    return
  }
}
