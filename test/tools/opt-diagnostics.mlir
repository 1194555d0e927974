// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics | FileCheck %s
// RUN: not lowerdeck-opt %s --split-input-file 2>&1 >%t | FileCheck %s --check-prefix=PRINTED
// RUN: sed 's/undeclared SSA/declared twice/' %s | not lowerdeck-opt --split-input-file --verify-diagnostics 2>&1 >%t | FileCheck %s --check-prefix=WRONG

// CHECK: @before
func.func @before() { return }

// -----

func.func @undeclared() -> i32 {
  // expected-error @below {{undeclared SSA}}
  return %missing : i32
}
// PRINTED: opt-diagnostics.mlir:12:10: error: use of undeclared SSA value name
// PRINTED-NEXT: return %missing : i32
// PRINTED-NEXT: ^
// WRONG: <stdin>:12:10: error: unexpected error: use of
// WRONG: <stdin>:11:6: error: expected error "{{.*}}" was not produced

// -----

func.func @redefined() {
  // expected-note @+1 {{previously defined here}}
  %a = arith.constant 1 : i32
  %a = arith.constant 2 : i32 // expected-error-re {{redefinition of {{.*}} '%a'}}
  return
}

// -----

// CHECK: @after
func.func @after() { return }
