// RUN: lowerdeck-opt %s --allow-unregistered-dialect | FileCheck %s
// RUN: not lowerdeck-opt %s 2>&1 | FileCheck %s --check-prefix=REFUSED

// CHECK: "mine.op"
// REFUSED: opt-unregistered.mlir:6:{{[0-9]+}}: error: {{.*}}unregistered dialect
"mine.op"() : () -> ()
