//! The sampler's invariants, on targets with known answers.

use std::f64::consts::{SQRT_2, TAU};
use tierra_core::bounded::{Frame, Prior, Target};
use tierra_core::random::Generator;
use tierra_core::sampler::diagnostics::mixing;
use tierra_core::sampler::ladder::{CHAINS, Ladder, Rung};
use tierra_core::sampler::whitening::probe;
use tierra_core::sampler::{Effort, Run, sample};
use tierra_core::simd::{Level, dispatch};

const UNIT: Prior = Prior::Uniform { low: 0.0, high: 1.0 };
const STANDARD: Prior = Prior::Normal { mean: 0.0, sd: 1.0 };

fn batched(width: usize, log_likelihood: impl Fn(&[f64]) -> f64) -> impl FnMut(&[f64], &mut [f64]) {
    move |points, out| points.chunks(width).zip(out).for_each(|(point, out)| *out = log_likelihood(point))
}

fn run(priors: &[Prior], starts: &[f64], log_likelihood: impl Fn(&[f64]) -> f64) -> Run {
    let effort = Effort {
        rungs: 8,
        tempered_rounds: 5,
        mixture_rounds: 4,
        components: 5,
        ladder_interval: 4,
        effective_samples: 10_000.0,
        r_hat: 1.01,
        max_steps: 20_000,
        least_log_evidence: f64::NEG_INFINITY,
        watched: priors.len(),
    };
    sample(priors, &mut batched(priors.len(), log_likelihood), starts, &effort, Generator::new(1, 0)).unwrap()
}

fn moments(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
}

fn log_normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - (sd * TAU.sqrt()).ln()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

fn log_prior(frame: &Frame, raw: &[f64]) -> f64 {
    let mut values = raw.to_vec();
    let mut out = [0.0];
    frame.transform(raw, &mut values, &mut out);
    out[0]
}

#[test]
fn without_data_the_prior_comes_back_with_unit_evidence() {
    let found =
        run(&[Prior::Uniform { low: -3.0, high: 9.0 }, Prior::Normal { mean: 2.0, sd: 0.5 }], &[], |_| 0.0);
    assert_near(found.log_evidence, 0.0, 0.02);
    for (axis, mean, sd) in [(0, 3.0, 12f64.sqrt()), (1, 2.0, 0.5)] {
        assert_near(moments(&found.marginal(axis)).0, mean, 0.04 * sd);
        assert_near(moments(&found.marginal(axis)).1, sd, 0.03 * sd);
    }
}

#[test]
fn without_data_every_rung_is_uniform_for_any_anchor_and_scale() {
    for (anchor, scale) in [(0.0, 1.0), (7.0, 0.01), (-20.0, 300.0)] {
        let frame = Frame { priors: vec![UNIT], anchors: vec![anchor], scales: vec![scale] };
        let mut likelihood = batched(1, |_| 0.0);
        let mut target = Target { frame, likelihood: &mut likelihood };
        let start: Vec<f64> =
            (0..CHAINS).map(|chain| target.frame.raw_of(0, chain as f64 / 4.0 - 2.0)).collect();
        let rungs = (0..8).map(|rung| Rung::new(0.3f64.powi(rung), target.at(start.clone()))).collect();
        let mut seen = vec![Vec::new(); 8];
        dispatch!(Level::baseline(), simd => {
            let mut ladder = Ladder::new(simd, rungs, Generator::new(2, 0), 1);
            for _ in 0..2000 {
                ladder.temper(&mut target);
                ladder.rungs.iter().zip(&mut seen).for_each(|(rung, seen)| seen.extend(&rung.points.values));
            }
        });
        for values in seen {
            assert_near(moments(&values).0, 0.5, 0.015);
            let at_walls = values.iter().filter(|&&x| !(0.01..0.99).contains(&x)).count();
            assert_near(at_walls as f64 / values.len() as f64, 0.02, 0.007);
        }
    }
}

#[test]
fn a_distant_start_pays_only_the_jacobian() {
    let frame = Frame { priors: vec![UNIT], anchors: vec![0.3], scales: vec![1e-4] };
    let jacobian = |z: f64| -z - 2.0 * (-z).exp().ln_1p();
    assert_near(log_prior(&frame, &[2e4]) - log_prior(&frame, &[0.0]), jacobian(2.3) - jacobian(0.3), 1e-12);
}

#[test]
fn only_unbounded_elements_carry_the_normal() {
    let frame = Frame { priors: vec![UNIT, STANDARD], anchors: vec![0.0; 2], scales: vec![1e-9, 1.0] };
    let origin = log_prior(&frame, &[0.0, 0.0]);
    assert_near(log_prior(&frame, &[50.0, 0.0]), origin, 1e-12);
    assert_near(log_prior(&frame, &[0.0, 3.0]), origin - 4.5, 1e-12);
}

#[test]
fn nan_is_never_accepted() {
    assert!(log_prior(&Frame::new(&[UNIT]), &[f64::NAN]).is_nan());
    let found = run(&[UNIT], &[], |x| if x[0] > 0.25 { f64::NAN } else { 0.0 });
    assert!(found.samples.iter().all(|&x| x <= 0.25));
    assert_near(found.log_evidence, 0.25f64.ln(), 0.03);
}

#[test]
fn the_probe_finds_a_width_from_any_first_scale_on_or_off_the_mode() {
    for first in [1e-28, 1e-3, 1.0, 1e20] {
        for offset in [0.0, 3.0] {
            let width = 1e-3;
            let mut likelihood = batched(2, |x| {
                log_normal(x[0], 0.5 + offset * 1e-3, 1e-3) + log_normal(x[1], offset * 0.02, 0.02)
            });
            let frame = Frame { priors: vec![UNIT, STANDARD], anchors: vec![0.0; 2], scales: vec![first; 2] };
            let mut target = Target { frame, likelihood: &mut likelihood };
            assert!(probe(&mut target).is_empty());
            assert_near(target.frame.scales[0] / (4.0 * width), 1.0, 0.05);
            assert_near(target.frame.scales[1] / 0.02, 1.0, 0.05);
        }
    }
}

#[test]
fn a_flat_unbounded_axis_is_reported_and_a_bounded_one_cannot_be_flat() {
    let mut likelihood = batched(2, |_| 0.0);
    // The second axis stays flat beyond the reach of every round; the first must escalate to find its walls.
    let frame = Frame { priors: vec![UNIT, STANDARD], anchors: vec![0.0; 2], scales: vec![1e-28, 1e-200] };
    let mut target = Target { frame, likelihood: &mut likelihood };
    assert_eq!(probe(&mut target), [1]);
    assert!((1.0..2.0).contains(&target.frame.scales[0]));
}

#[test]
fn truncated_gaussians_give_their_moments_and_evidence() {
    for (mean, sd) in [(0.4, 0.3), (0.0, 0.05), (1.02, 0.01), (0.5, 1e-6)] {
        let found = run(&[UNIT], &[], |x| log_normal(x[0], mean, sd));
        let a = -mean / sd;
        let b = (1.0 - mean) / sd;
        let mass = 0.5 * (libm::erf(b / SQRT_2) - libm::erf(a / SQRT_2));
        let density = |z: f64| log_normal(z, 0.0, 1.0).exp();
        let pull = (density(a) - density(b)) / mass;
        let spread = sd * (1.0 + (a * density(a) - b * density(b)) / mass - pull * pull).sqrt();
        assert_near(moments(&found.samples).0, mean + sd * pull, 0.04 * spread);
        assert_near(moments(&found.samples).1, spread, 0.04 * spread);
        assert_near(found.log_evidence, mass.ln(), 0.02);
    }
}

#[test]
fn unequal_modes_get_their_weights_wherever_the_chains_start() {
    for start in [[0.2; 3], [0.8; 3]] {
        let found = run(&[UNIT; 3], &start.repeat(64), |x| {
            let mode = |centre: f64, sd: f64| x.iter().map(|&x| log_normal(x, centre, sd)).sum::<f64>();
            let a = mode(0.2, 0.01) + 0.2f64.ln();
            let b = mode(0.8, 0.03) + 0.8f64.ln();
            a.max(b) + (-(a - b).abs()).exp().ln_1p()
        });
        let first = found.marginal(0);
        assert_near(first.iter().filter(|&&x| x < 0.5).count() as f64 / first.len() as f64, 0.2, 0.02);
        assert_near(found.log_evidence, 0.0, 0.03);
    }
}

#[test]
fn strong_correlations_in_many_dimensions_are_learnt() {
    // Each coordinate follows the first to a tenth of that one's width.
    let found = run(&[UNIT; 12], &[], |x| {
        log_normal(x[0], 0.5, 0.05) + x[1..].iter().map(|&y| log_normal(y, x[0], 0.005)).sum::<f64>()
    });
    assert_near(moments(&found.marginal(0)).1, 0.05, 0.002);
    assert_near(found.log_evidence, 0.0, 0.05);
}

#[test]
fn diagnostics_match_an_autoregressive_process_and_notice_a_stuck_chain() {
    let mut random = Generator::new(3, 0);
    let mut draws = vec![0.0; 4];
    for at in 0..80_000 {
        draws.push(0.8 * draws[at] + random.normal());
    }
    let found = mixing(&draws, 4);
    assert_near(found.effective_samples / (80_000.0 / 9.0), 1.0, 0.1);
    assert!(found.r_hat < 1.005);
    draws.iter_mut().step_by(4).for_each(|value| *value += 3.0);
    assert!(mixing(&draws, 4).r_hat > 1.2);
}

#[test]
fn r_hat_notices_chains_that_differ_only_in_width() {
    let mut random = Generator::new(4, 0);
    let draws: Vec<f64> = (0..4000).map(|at| random.normal() * [1.0, 0.2][at % 2]).collect();
    assert!(mixing(&draws, 4).r_hat > 1.2);
}
