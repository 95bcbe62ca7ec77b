//! How a parameter's true value is tied to its apparent one, at which the source imitates the planet.
//!
//! They differ by Student's t with four degrees of freedom, which is reflected at the ends of the source's
//! range. So a true value that is uniform over that range has an apparent one that is too.

/// The error may cross the whole range and come back this many times.
const ROUND_TRIPS: i32 = 2;

pub struct Link {
    /// The apparent value's column.
    pub apparent: usize,
    /// The t distribution's scale, and the ends of the source's range, in the parameter's unit.
    pub scale: f64,
    pub limits: (f64, f64),
    /// If there is one, the sampler holds ln(value - origin).
    pub log_origin: Option<f64>,
    /// Of the true value, as the sampler holds it.
    pub bounds: (f64, f64),
}

impl Link {
    /// Of the apparent value given the true one, both as the sampler holds them, but for a constant.
    pub fn log_density(&self, apparent: f64, truth: f64) -> f64 {
        if truth < self.bounds.0 || truth > self.bounds.1 {
            return f64::NEG_INFINITY;
        }
        let natural = |value: f64| self.log_origin.map_or(value, |origin| value.exp() + origin);
        let (low, high) = self.limits;
        let seen = natural(apparent) - low;
        let image = natural(truth) - low;
        let mut density = 0.0;
        for trip in -ROUND_TRIPS..=ROUND_TRIPS {
            for mirrored in [image, -image] {
                let distance = (seen - mirrored - 2.0 * f64::from(trip) * (high - low)) / self.scale;
                let base = 1.0 + distance * distance / 4.0;
                density += (base * base * base.sqrt()).recip();
            }
        }
        let log_jacobian = if self.log_origin.is_some() { apparent } else { 0.0 };
        density.ln() + log_jacobian
    }
}
