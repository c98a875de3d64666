use super::*;
use crate::target::CHIPS;
use crate::tile::builder::Builder;
use crate::tile::sketch::{access, sketch};
use crate::tile::{
    Access, Accuracy, AtomicUpdate, Binary, Cache, Cast, Dot, Element, Eviction, FloatPredicate, IntPredicate, Math,
    Ordering, ScalarOp, Scope,
};
use insta::assert_snapshot;

const COHERENT: [Cache; 3] = [Cache::Global, Cache::Volatile, Cache::WriteThrough];

fn rewritten(kernel: &Kernel, rewrite: Rewrite) -> String {
    let tuning = CHIPS.iter().find(|chip| chip.name == "sm_90").unwrap().tuning;
    let mut kernel = kernel.clone();
    rewrite(
        &mut kernel,
        &Goal {
            tuning,
            threads: 128,
            played_threads: 128,
            deterministic: false,
            fetches: true,
            stages: None,
            most_stages: 4,
        },
    );
    verify(&kernel).unwrap();
    kernel.to_string()
}

fn before_and_after(kernel: &Kernel, rewrite: Rewrite) -> String {
    format!("{kernel}\nbecomes\n\n{}", rewritten(kernel, rewrite))
}

#[track_caller]
fn assert_kept(kernel: &Kernel, rewrite: Rewrite) {
    assert_eq!(rewritten(kernel, rewrite), kernel.to_string());
}

fn load_block(b: &mut Builder, number: Value, cache: Cache) -> (Value, Value) {
    let offsets = b.block_offsets(number, 512);
    (offsets, b.load_floats(Access { cache, ..access(0, offsets) }))
}

/// Adds up the sums of tiles.
fn running_sum(cache: Cache, [in_tile, across_tiles]: [Accuracy; 2]) -> Kernel {
    sketch(|b| {
        let (zero, place) = (b.constant(Element::F32, 0), b.program_id());
        let totals = b.count_up(&[zero], |b, carried| {
            let (_, tile) = load_block(b, carried[0], cache);
            let sum = b.reduce_floats(tile, Binary::AddF, in_tile);
            vec![b.apply(ScalarOp::Binary(Binary::AddF, across_tiles), &[carried[1], sum], Element::F32)]
        });
        b.store_floats(place, totals[0]);
    })
}

/// Stores the sum of its own tile: once, or in each element of another tile.
fn row_sum(cache: Cache, extent: u32, fills_row: bool) -> Kernel {
    sketch(|b| {
        let own = b.program_id();
        let offsets = b.block_offsets(own, extent);
        let tile = b.load_floats(Access { cache, ..access(0, offsets) });
        let sum = b.reduce_floats(tile, Binary::AddF, Accuracy::Full);
        let (place, value) = if fills_row { (offsets, b.splat(sum, &[extent])) } else { (own, sum) };
        b.store_floats(place, value);
    })
}

/// Copies tiles, from its own on.
fn copying_loop(cache: Cache) -> Kernel {
    sketch(|b| {
        let own = b.program_id();
        b.count_up(&[], |b, counter| {
            let number = b.binary(Binary::AddI, own, counter[0]);
            let (offsets, tile) = load_block(b, number, cache);
            b.store_floats(offsets, tile);
            Vec::new()
        });
    })
}

fn two_passes(cache: Cache) -> Kernel {
    sketch(|b| {
        let own = b.program_id();
        let offsets = b.block_offsets(own, 512);
        for _ in 0..2 {
            b.count_up(&[], |b, _| {
                let tile = b.load_floats(Access { cache, ..access(0, offsets) });
                b.store_floats(offsets, tile);
                Vec::new()
            });
        }
    })
}

fn kept_input(store: Cache) -> Kernel {
    sketch(|b| {
        let offsets = b.iota(0, &[512]);
        b.load_floats(Access { eviction: Eviction::Last, ..access(0, offsets) });
        let value = b.load_floats(access(0, offsets));
        b.push(OpKind::Store { access: Access { cache: store, ..access(1, offsets) }, value }, []);
    })
}

/// Loads a flag until it is set, and does nothing else.
fn waiting_loop(cache: Cache) -> Kernel {
    sketch(|b| {
        let zero = b.constant(Element::I32, 0);
        b.open([]);
        let load = OpKind::Load { access: Access { cache, ..access(0, zero) }, other: None };
        let flag = b.push(load, [Type::scalar(Element::I32)])[0];
        let waits = b.compare(IntPredicate::Eq, flag, zero);
        let before = b.close(vec![waits]);
        b.push(OpKind::While { starts: Vec::new(), before, after: Block::default() }, []);
    })
}

#[test]
fn a_loop_reduces_across_threads_once() {
    assert_snapshot!(before_and_after(&running_sum(Cache::Default, [Accuracy::Full; 2]), regroup::regroup_loops));
}

#[test]
fn unfused_sums_are_not_regrouped() {
    for accuracies in [[Accuracy::Unfused, Accuracy::Full], [Accuracy::Full, Accuracy::Unfused]] {
        assert_kept(&running_sum(Cache::Default, accuracies), regroup::regroup_loops);
    }
}

#[test]
fn independent_reductions_merge() {
    let kernel = sketch(|b| {
        let (offsets, place) = (b.iota(0, &[512]), b.program_id());
        let tile = b.load_floats(access(0, offsets));
        for binary in [Binary::AddF, Binary::MaximumF] {
            let total = b.reduce_floats(tile, binary, Accuracy::Full);
            b.store_floats(place, total);
        }
    });
    assert_snapshot!(before_and_after(&kernel, merge::merge_reductions));
}

#[test]
fn a_row_stays_cached_until_its_last_pass() {
    assert_snapshot!(before_and_after(&two_passes(Cache::Default), revisits::keep_between_passes));
}

#[test]
fn output_makes_way_for_kept_input() {
    assert_snapshot!(before_and_after(&kept_input(Cache::Default), revisits::evict_output));
}

#[test]
fn input_that_is_read_once_is_streamed() {
    assert_snapshot!(before_and_after(&row_sum(Cache::Default, 512, false), streams::stream_input));
}

#[test]
fn a_counter_is_read_past_the_caches() {
    let kernel = sketch(|b| {
        let (place, value) = (b.program_id(), b.constant(Element::F32, 0));
        let (update, ordering, scope) = (AtomicUpdate::AddF, Ordering::Release, Scope::Device);
        b.push(
            OpKind::Atomic { access: access(0, place), update, value, ordering, scope },
            [Type::scalar(Element::F32)],
        );
        let [count, other] = [0, 1].map(|buffer| b.load_floats(access(buffer, place)));
        let sum = b.binary(Binary::AddF, count, other);
        b.store_floats(place, sum);
    });
    assert_snapshot!(before_and_after(&kernel, counters::read_past_caches));
}

#[test]
fn a_program_prefetches_for_a_later_one() {
    assert_snapshot!(before_and_after(&row_sum(Cache::Default, 8192, true), prefetch::for_later_programs));
    for (extent, fills_row) in [(512, true), (8192, false)] {
        assert_kept(&row_sum(Cache::Default, extent, fills_row), prefetch::for_later_programs);
    }
}

#[test]
fn a_loop_prefetches_for_a_later_trip() {
    assert_snapshot!(before_and_after(&copying_loop(Cache::Default), prefetch::for_later_trips));
}

#[test]
fn a_loop_runs_several_trips_at_once_if_its_stores_are_elsewhere() {
    let kernel = sketch(|b| {
        b.count_up(&[], |b, counter| {
            let offsets = b.block_offsets(counter[0], 1024);
            let tile = b.load_floats(access(0, offsets));
            b.store_floats(offsets, tile);
            Vec::new()
        });
    });
    assert_snapshot!(before_and_after(&kernel, unroll::unroll_loops));
}

/// Multiplies tiles that move with the loop's counter by themselves.
fn products(cache: Cache) -> Kernel {
    sketch(|b| {
        let (zero, shape) = (b.constant(Element::F32, 0), [16, 16]);
        let (start, range) = (b.splat(zero, &shape), b.iota(0, &[256]));
        let sums = b.count_up(&[start], |b, carried| {
            let offsets = b.block_offsets(carried[0], 256);
            let offsets = b.reshape(offsets, &shape);
            let tile = b.load_floats(Access { cache, ..access(0, offsets) });
            let dot = Dot { left: tile, right: tile, start: carried[1], precision: Default::default() };
            b.push(OpKind::Dot(dot), [b.type_of(start).clone()])
        });
        let places = b.reshape(range, &shape);
        b.store_floats(places, sums[0]);
    })
}

#[test]
fn a_loop_with_a_dot_fetches_two_trips_ahead() {
    assert_snapshot!(before_and_after(&products(Cache::Default), pipeline::pipeline_loops));
}

#[test]
fn without_fetches_it_loads_a_trip_ahead() {
    let rewrite =
        |kernel: &mut Kernel, goal: &Goal| pipeline::pipeline_loops(kernel, &Goal { fetches: false, ..*goal });
    assert_snapshot!(before_and_after(&products(Cache::Default), rewrite));
}

#[test]
fn a_tile_is_loaded_once() {
    assert_snapshot!(before_and_after(&kept_input(Cache::Default), loads::reuse_loads));
}

/// Stores the sum of a tile, and then loads another.
fn load_after_sum(cache: Cache) -> Kernel {
    sketch(|b| {
        let (own, number) = (b.program_id(), b.number());
        let (offsets, tile) = load_block(b, own, Cache::Default);
        let sum = b.reduce_floats(tile, Binary::AddF, Accuracy::Full);
        b.store_floats(own, sum);
        let (_, weights) = load_block(b, number, cache);
        b.store_floats(offsets, weights);
    })
}

#[test]
fn a_load_starts_before_a_reduction() {
    assert_snapshot!(before_and_after(&load_after_sum(Cache::Default), loads::start_loads_early));
}

#[test]
fn a_mask_on_everything_becomes_a_branch() {
    let kernel = sketch(|b| {
        let (own, number) = (b.program_id(), b.number());
        let mask = Some(b.compare(IntPredicate::Slt, own, number));
        let value = b.load_floats(Access { mask, ..access(0, own) });
        b.push(OpKind::Store { access: Access { mask, ..access(1, own) }, value }, []);
    });
    assert_snapshot!(before_and_after(&kernel, |kernel, _| guard::lift_guard(kernel)));
}

#[test]
fn a_sum_of_one_element_is_a_slice() {
    let kernel = sketch(|b| {
        let (own, places) = (b.program_id(), b.iota(0, &[512]));
        let (last, zero) = (b.constant(Element::I32, 511), b.constant(Element::F32, 0));
        let (tile, is_last) = (b.load_floats(access(0, places)), b.compare(IntPredicate::Eq, places, last));
        let kept = b.select(is_last, tile, zero);
        let sum = b.reduce_floats(kept, Binary::AddF, Accuracy::Full);
        b.store_floats(own, sum);
    });
    assert_snapshot!(before_and_after(&kernel, |kernel, _| picks::slice_picks(kernel)));
}

#[test]
fn an_assumption_settles_what_follows() {
    let kernel = sketch(|b| {
        let (number, [zero, three]) = (b.number(), [0, 3].map(|bits| b.constant(Element::I32, bits)));
        let is_positive = b.compare(IntPredicate::Sgt, number, zero);
        b.push(OpKind::Assume(is_positive), []);
        let clamped = b.binary(Binary::MaxSI, number, zero);
        let (place, value) = (b.binary(Binary::DivSI, clamped, three), b.constant(Element::F32, 0));
        b.store_floats(place, value);
    });
    assert_snapshot!(before_and_after(&kernel, |kernel, _| simplify(kernel).unwrap()));
}

#[test]
fn scalars_that_no_trip_changes_leave_the_loop() {
    let kernel = sketch(|b| {
        b.count_up(&[], |b, counter| {
            let (own, number, value) = (b.program_id(), b.number(), b.constant(Element::F32, 0));
            let row = b.binary(Binary::MulI, own, number);
            let place = b.binary(Binary::AddI, row, counter[0]);
            b.store_floats(place, value);
            Vec::new()
        });
    });
    assert_snapshot!(before_and_after(&kernel, |kernel, _| invariants::hoist_invariants(kernel)));
}

#[test]
fn a_wide_label_is_compared_in_32_bits() {
    let kernel = sketch(|b| {
        let own = b.program_id();
        let columns = b.block_offsets(own, 512);
        let wide = b.resize(columns, Element::I64, Cast::ExtSI);
        let label = b.push(OpKind::Load { access: access(0, own), other: None }, [Type::scalar(Element::I64)])[0];
        let (mask, value) = (Some(b.compare(IntPredicate::Eq, wide, label)), b.load_floats(access(0, columns)));
        b.push(OpKind::Store { access: Access { mask, ..access(1, columns) }, value }, []);
    });
    assert_snapshot!(before_and_after(&kernel, |kernel, _| one_hots::narrow_one_hots(kernel)));
}

#[test]
fn two_steps_of_a_softmax_rescale_once() {
    let kernel = sketch(|b| {
        let [lowest, one] =
            [f64::NEG_INFINITY, 1.0].map(|number| b.constant(Element::F32, Element::F32.encode(number)));
        let places = [0, 1, 2, 3].map(|place| b.constant(Element::I32, place));
        let [mut top, mut sum, first, second] = places.map(|place| b.load_floats(access(0, place)));
        for x in [first, second] {
            let new = b.binary(Binary::MaximumF, top, x);
            let is_lowest = b.apply(ScalarOp::CmpF(FloatPredicate::Oeq), &[new, lowest], Element::I1);
            let [scale, term] = [top, x].map(|own| {
                let shifted = b.binary(Binary::SubF, own, new);
                let power = b.apply(ScalarOp::Math(Math::Exp, Accuracy::Full), &[shifted], Element::F32);
                b.select(is_lowest, one, power)
            });
            let scaled = b.binary(Binary::MulF, sum, scale);
            (top, sum) = (new, b.binary(Binary::AddF, scaled, term));
        }
        b.store_floats(places[0], sum);
    });
    assert_snapshot!(before_and_after(&kernel, rescales::rescale_once));
}

#[test]
fn what_no_effect_needs_is_pruned() {
    let kernel = sketch(|b| {
        let (zero, place) = (b.constant(Element::F32, 0), b.program_id());
        let totals = b.count_up(&[zero, zero], |b, carried| {
            let [used, unused] = [0, 1].map(|buffer| b.load_floats(access(buffer, carried[0])));
            vec![b.binary(Binary::AddF, carried[1], used), b.binary(Binary::AddF, carried[2], unused)]
        });
        b.store_floats(place, totals[0]);
    });
    assert_snapshot!(before_and_after(&kernel, |kernel, _| prune(kernel)));
}

#[test]
fn no_rewrite_touches_a_coherent_access() {
    assert!(!rewritten(&waiting_loop(Cache::Default), |kernel, _| prune(kernel)).contains("while"));
    for cache in COHERENT {
        assert_kept(&waiting_loop(cache), |kernel, _| prune(kernel));
        let early = rewritten(&load_after_sum(cache), loads::start_loads_early);
        assert!(early.rfind("load") > early.find("store"), "{early}");
        assert_eq!(rewritten(&two_passes(cache), unroll::unroll_loops).matches("load").count(), 2);
        assert_kept(&products(cache), pipeline::pipeline_loops);
        assert_kept(&two_passes(cache), revisits::keep_between_passes);
        assert_kept(&kept_input(cache), revisits::evict_output);
        assert_kept(&row_sum(cache, 512, false), streams::stream_input);
        assert_kept(&row_sum(cache, 8192, true), prefetch::for_later_programs);
        assert_kept(&copying_loop(cache), prefetch::for_later_trips);
    }
}

/// Stores the sums along the last axis of a tile whose elements are these strides apart.
fn strided_sums(strides: [u64; 2]) -> Kernel {
    sketch(|b| {
        let terms = [0, 1].map(|axis| {
            let (index, stride) = (b.iota(axis, &[16, 64]), b.constant(Element::I32, strides[axis]));
            b.binary(Binary::MulI, index, stride)
        });
        let offsets = b.binary(Binary::AddI, terms[0], terms[1]);
        let inputs = vec![b.load_floats(access(0, offsets))];
        let sides = b.open(vec![Type::scalar(Element::F32); 2]);
        let sum = b.binary(Binary::AddF, sides[0], sides[1]);
        let (combiner, ty) = (b.close(vec![sum]), Type { element: Element::F32, shape: vec![16] });
        let (sums, places) = (b.push(OpKind::Reduce { inputs, axis: 1, combiner }, [ty])[0], b.iota(0, &[16]));
        b.store_floats(places, sums);
    })
}

#[test]
fn axes_are_mirrored_where_memory_runs_along_the_first() {
    assert_snapshot!(before_and_after(&strided_sums([1, 256]), |kernel, _| mirror::mirror_axes(kernel)));
    assert_kept(&strided_sums([256, 1]), |kernel, _| mirror::mirror_axes(kernel));
}
