// RUN: lowerdeck-opt %s --structure-control-flow --remarks 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

!row = memref<?xindex>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @early_return
  // CHECK:       %[[INSIDE:.*]] = arith.cmpi slt
  // CHECK-NEXT:  scf.if %[[INSIDE]] {
  // CHECK-NEXT:    memref.store
  // CHECK-NEXT:  }
  // CHECK-NEXT:  gpu.return
  gpu.func @early_return(%x: !row, %n: index) kernel {
    %i = gpu.global_id x
    %outside = arith.cmpi sge, %i, %n : index
    cf.cond_br %outside, ^leave, ^work
  ^leave:
    gpu.return
  ^work:
    memref.store %i, %x[%i] : !row
    gpu.return
  }

  // As an inlined function with two returns is.
  // CHECK-LABEL: gpu.func @scope
  // CHECK-NEXT:  %[[CHOSEN:.*]] = scf.if
  // CHECK:       memref.store %[[CHOSEN]]
  gpu.func @scope(%x: !row, %p: i1, %a: index, %b: index) kernel {
    %chosen = scf.execute_region -> index {
      cf.cond_br %p, ^first, ^second
    ^first:
      scf.yield %a : index
    ^second:
      scf.yield %b : index
    }
    memref.store %chosen, %x[%a] : !row
    gpu.return
  }

  // CHECK-LABEL: gpu.func @loop
  // CHECK:       %[[LAST:.*]] = scf.while
  // CHECK:       do
  // CHECK:         arith.addi
  // CHECK:       memref.store %[[LAST]]
  gpu.func @loop(%x: !row, %n: index, %step: index) kernel {
    cf.br ^test(%step : index)
  ^test(%i: index):
    %again = arith.cmpi slt, %i, %n : index
    cf.cond_br %again, ^body, ^done
  ^body:
    %next = arith.addi %i, %step : index
    cf.br ^test(%next : index)
  ^done:
    memref.store %i, %x[%n] : !row
    gpu.return
  }

  // REMARK: control flow stays unstructured: this gpu.barrier would be copied
  // CHECK-LABEL: gpu.func @shared_barrier
  // CHECK-NEXT:  cf.cond_br
  gpu.func @shared_barrier(%p: i1, %q: i1) kernel {
    cf.cond_br %p, ^second, ^meet
  ^second:
    cf.cond_br %q, ^leave, ^meet
  ^meet:
    gpu.barrier
    gpu.return
  ^leave:
    gpu.return
  }

  // REMARK: control flow stays unstructured: a loop is left in the middle
  // CHECK-LABEL: gpu.func @break
  // CHECK-NEXT:  cf.br
  gpu.func @break(%p: i1, %q: i1) kernel {
    cf.br ^test
  ^test:
    cf.cond_br %p, ^body, ^done
  ^body:
    cf.cond_br %q, ^test, ^done
  ^done:
    gpu.return
  }
}
