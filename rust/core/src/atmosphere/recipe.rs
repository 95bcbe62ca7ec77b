//! From an atmosphere's parameters to its column. What has no parameter is absent.

use super::chemistry::Composition;
use super::column::Column;
use super::power_of_ten;
use crate::model::step::Inputs;
use crate::simd::{Select, Simd, SimdBase, SimdFloat, simd};
use crate::single::*;

/// The vapour pressure over ice is exp(A - B / T) bar, to 3% from 170 to 273 K.
const ICE: (f32, f32) = (17.39, 6141.0);
/// ln of the equilibrium constant of CO + H2O = CO2 + H2, in powers of 1000 K / T.
const SHIFT_CONSTANT: [f32; 3] = [-3.10, 2.89, 0.57];
/// Unless a parameter says otherwise. The reaction takes as long as mixing does here (Zahnle and Marley 2014).
const COOLEST_SHIFT_KELVIN: f32 = 1000.0;
/// Mixing ratios may sum above one by what rounding does.
const LARGEST_SUM: f32 = 1.0001;

/// Sets one gas's ratio at one level. The others keep their proportions.
#[inline(always)]
fn replace_gas<S: Simd>(column: &mut Column<S>, level: usize, species: usize, mass: f32, ratio: Lanes<S>) {
    let levels = column.kelvins.len();
    let old = column.ratios[species * levels + level];
    let growth = (-ratio + 1.0) / (-old + 1.0).max(1e-6);
    for other in column.ratios[level..].iter_mut().step_by(levels) {
        *other *= growth;
    }
    column.ratios[species * levels + level] = ratio;
    column.molar_masses[level] = (column.molar_masses[level] - old * mass).mul_add(growth, ratio * mass);
}

/// CO + H2O = CO2 + H2 goes on above the level where the other reactions stop, until it is too cold itself.
#[inline(always)]
fn settle_carbon_dioxide<S: Simd>(
    inputs: &Inputs<S>,
    quench_kelvin: Lanes<S>,
    chosen: Lanes<S>,
    column: &mut Column<S>,
) {
    let levels = column.kelvins.len();
    let species = inputs.table("water_gas");
    let coolest = inputs.parameter_or("co2_quench_temperature", splat(chosen.simd, COOLEST_SHIFT_KELVIN));
    for level in 0..levels {
        let kelvin = column.kelvins[level].max(coolest).min(quench_kelvin);
        let constant = exp(polynomial(kelvin.recip() * 1000.0, SHIFT_CONSTANT));
        let places = [0, 1, 2, 3].map(|at| species[at] as usize * levels + level);
        let [water, monoxide, dioxide, hydrogen] = places.map(|at| column.ratios[at]);
        let excess = constant * water * monoxide - dioxide * hydrogen;
        let slope = constant * (water + monoxide) + dioxide + hydrogen;
        let root = (slope * slope - (constant - 1.0) * excess * 4.0).max(0.0).sqrt();
        let turned = chosen * excess * 2.0 / (slope + root);
        for (at, sign) in places.into_iter().zip([-1.0, -1.0, 1.0, 1.0]) {
            column.ratios[at] = turned.mul_add(sign, column.ratios[at]).max(1e-18);
        }
    }
}

/// Water that has frozen out on the way up does not return.
#[inline(always)]
fn trap_water<S: Simd>(simd: S, inputs: &Inputs<S>, column: &mut Column<S>) {
    let water = inputs.table("water_gas")[0] as usize;
    let mut most = splat(simd, 1.0);
    for (level, &log_bar) in inputs.table("log_bars").iter().enumerate().rev() {
        most = most.min(exp(column.kelvins[level].recip().mul_add(-ICE.1, ICE.0 - log_bar)));
        let ratio = column.of(water)[level].min(most);
        replace_gas(column, level, water, inputs.table("molar_masses")[water], ratio);
    }
}

/// Above this pressure, the gases that starlight destroys fall off as its square.
#[inline(always)]
fn lose_aloft<S: Simd>(inputs: &Inputs<S>, log_pressure: Lanes<S>, column: &mut Column<S>) {
    let log_bars = inputs.table("log_bars");
    let is_fragile = inputs.table("is_fragile");
    for (level, &log_bar) in log_bars.iter().enumerate() {
        let kept = (exp(log_pressure.mul_add(std::f32::consts::LN_10, -log_bar) * 2.0) + 1.0).recip();
        for (ratio, &is_fragile) in column.ratios[level..].iter_mut().step_by(log_bars.len()).zip(is_fragile)
        {
            if is_fragile > 0.0 {
                *ratio = (*ratio * kept).max(1e-25);
            }
        }
    }
}

/// Hydrogen and helium, with a share of a heavy gas.
#[inline(always)]
fn fill_background<S: Simd>(simd: S, inputs: &Inputs<S>, column: &mut Column<S>) {
    let share = inputs.parameter_or("heavy_background", splat(simd, 0.0));
    let mut molar_mass = splat(simd, 0.0);
    let light = inputs.table("light_background");
    let heavy = inputs.table("heavy_background");
    for (species, ratios) in column.ratios.chunks_exact_mut(column.kelvins.len()).enumerate() {
        ratios.fill(share.mul_add(heavy[species] - light[species], light[species]).max(0.0));
        molar_mass = ratios[0].mul_add(inputs.table("molar_masses")[species], molar_mass);
    }
    column.molar_masses.fill(molar_mass);
}

/// Sets the gases that the last parameters name, and returns their sum. The others share what is left.
#[inline(always)]
fn set_free_gases<S: Simd>(
    simd: S,
    inputs: &Inputs<S>,
    column: &mut Column<S>,
    room: &mut [Lanes<S>],
) -> Lanes<S> {
    let levels = column.kelvins.len();
    let masses = inputs.table("molar_masses");
    let free = inputs.table("free_species");
    let parameters = inputs.in_order();
    let ratios = &mut room[..free.len()];
    let mut sum = splat(simd, 0.0);
    for (ratio, &logarithm) in ratios.iter_mut().zip(&parameters[parameters.len() - free.len()..]) {
        *ratio = power_of_ten(logarithm);
        sum += *ratio;
    }
    let shrinking = sum.max(1.0).recip();
    let left = (-sum + 1.0).max(0.0);
    for level in 0..levels {
        let mut others = splat(simd, 1.0);
        let mut their_mass = column.molar_masses[level];
        for &species in free {
            let old = column.of(species as usize)[level];
            others -= old;
            their_mass -= old * masses[species as usize];
        }
        // Where a table's one gas was nearly all, its rounding would leave the others a meaningless mass.
        let growth = left / others.max(1e-2);
        for ratio in column.ratios[level..].iter_mut().step_by(levels) {
            *ratio *= growth;
        }
        let mut molar_mass = (their_mass * growth).max(left);
        for (&species, &ratio) in free.iter().zip(&*ratios) {
            column.ratios[species as usize * levels + level] = ratio * shrinking;
            molar_mass = (ratio * shrinking).mul_add(masses[species as usize], molar_mass);
        }
        column.molar_masses[level] = molar_mass;
    }
    sum
}

/// Fills the column, with as much `room` as it has values. Returns 0, or -inf where the gases sum above one.
#[simd]
pub fn fill<S: Simd>(simd: S, inputs: &Inputs<S>, column: &mut Column<S>, room: &mut [Lanes<S>]) -> Lanes<S> {
    let zero = splat(simd, 0.0);
    let mass = inputs.parameter_or("mass", splat(simd, inputs.table("typical_mass")[0]));
    *column.scalars = [
        if inputs.table("mass_is_logarithm")[0] > 0.0 { exp(mass) } else { mass },
        inputs.parameter_or("log_cloud_top", splat(simd, 9.0)),
        inputs.parameter_or("clear_fraction", zero),
        match inputs.optional("log_haze") {
            Some(exponent) => power_of_ten(exponent),
            None => zero,
        },
        inputs.parameter_or("haze_slope", splat(simd, -4.0)),
    ];
    let log_kelvin = ln(inputs.parameter("temperature"));
    let gradient = inputs.parameter_or("temperature_gradient", zero);
    let log_kelvins = &mut room[..column.kelvins.len()];
    for (level, &decades) in inputs.table("graded_decades").iter().enumerate() {
        log_kelvins[level] = gradient.mul_add(decades, log_kelvin);
        column.kelvins[level] = exp(log_kelvins[level]);
    }
    if let Some(log_metallicity) = inputs.optional("log_metallicity") {
        let composition =
            Composition::new(&inputs.step.tables, log_metallicity, inputs.parameter("carbon_to_oxygen"));
        composition.settle(simd, log_kelvins, column);
        if let Some(kelvin) = inputs.optional("quench_temperature") {
            // The second category is the quenched one.
            let chosen = inputs.parameter_or("chemistry", splat(simd, 1.0)).floor().min(1.0);
            composition.quench(simd, kelvin, chosen, inputs.table("is_quenched"), column);
            settle_carbon_dioxide(inputs, kelvin, chosen, column);
        }
        trap_water(simd, inputs, column);
    } else {
        fill_background(simd, inputs, column);
    }
    if let Some(log_pressure) = inputs.optional("log_loss_pressure") {
        lose_aloft(inputs, log_pressure, column);
    }
    set_free_gases(simd, inputs, column, room)
        .simd_gt(LARGEST_SUM)
        .select(splat(simd, f32::NEG_INFINITY), zero)
}
