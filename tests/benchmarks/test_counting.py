"""The counts of `benchmarks.compiled`, on programs small enough to count by eye."""

import textwrap

from benchmarks import h100, hlo

PROGRAM = """HloModule example

%sum (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %add = f32[] add(%a, %b)
}

%fused (x: bf16[4,8]) -> f32[8] {
  %x = bf16[4,8]{1,0} parameter(0)
  %zero = f32[] constant(0)
  ROOT %reduce = f32[8]{0} reduce(%x, %zero), dimensions={0}, to_apply=%sum
}

%inner (mask: pred[6]) -> pred[6] {
  %mask = pred[6]{0} parameter(0)
  ROOT %copy = pred[6]{0} copy(%mask)
}

%body (carry: (bf16[4,8], pred[6])) -> f32[8] {
  %carry = (bf16[4,8]{1,0}, pred[6]{0}) parameter(0)
  %images = bf16[4,8]{1,0} get-tuple-element(%carry), index=0
  %flags = pred[6]{0} get-tuple-element(%carry), index=1
  %conv = (bf16[2,2]{1,0}, u8[9]{0}) custom-call(%images), custom_call_target="__cudnn$convForward"
  %rows = bf16[1,8]{1,0} gather(%images, %flags), offset_dims={1}
  %loop = pred[6]{0} while(%flags), body=%inner, backend_config={"known_trip_count":{"n":"3"}}
  %sums = f32[8]{0} fusion(%images), kind=kInput, calls=%fused, metadata={op_name="jit(f)/sum"}
  %start = f32[8]{0} all-reduce-start(%sums), to_apply=%sum
  ROOT %done = f32[8]{0} all-reduce-done(%start)
}

ENTRY %main (first: s32[]) -> s32[] {
  %first = s32[] parameter(0)
  %scan = s32[] while(%first), body=%body, backend_config={"known_trip_count":{"n":"100"}}
  ROOT %last = s32[] negate(%scan)
}
"""
LAUNCHES = """000: kCommandBuffer
    001: kCopy
002: kWhile
condition:
    003: kCustomKernel
  body:
    000: kCommandBuffer
        004: kCustomKernel
        005: kCustomKernel
    006: kConvolution
007: kCopy
"""


def test_a_step_is_counted_by_kind_with_its_inner_loops():
    program = hlo.Program(PROGRAM)
    assert hlo.by_kind(program.kernels_of_a_trip(100)) == {
        "collective": {"kernels": 1, "bytes": 32 + 32},
        "convolution": {"kernels": 1, "bytes": 64 + 8},
        "copy": {"kernels": 3, "bytes": 3 * (6 + 6)},
        "gather": {"kernels": 1, "bytes": 16 + 16 + 6},
        "reduction": {"kernels": 1, "bytes": 64 + 32},
    }
    assert len(program.kernels()) == 100 * 7 + 1


def test_a_graph_is_one_launch():
    assert h100.launches_of_a_call(LAUNCHES) == 3
    assert h100.launches_in_host_loops(LAUNCHES) == 2
    graphed = "000: kCommandBuffer\n" + textwrap.indent(LAUNCHES, "    ")
    assert (h100.launches_of_a_call(graphed), h100.launches_in_host_loops(graphed)) == (1, 0)
