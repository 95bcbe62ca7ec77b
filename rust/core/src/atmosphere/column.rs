//! An atmosphere level by level, with one in each lane. `tierra.atmosphere.columns` reads the same layout.

use crate::simd::Simd;
use crate::single::Lanes;

/// The mass in Jupiters, log10 of the cloud's top in bar, the share of the limb that is clear of it, the
/// haze's opacity at one micron in cm2/g, and the power of the wavelength in that.
pub const SCALARS: usize = 5;

pub struct Column<'a, S: Simd> {
    pub scalars: &'a mut [Lanes<S>; SCALARS],
    pub kelvins: &'a mut [Lanes<S>],
    pub molar_masses: &'a mut [Lanes<S>],
    /// By volume, as `[species, levels]`.
    pub ratios: &'a mut [Lanes<S>],
}

pub fn length(species: usize, levels: usize) -> usize {
    SCALARS + (2 + species) * levels
}

impl<'a, S: Simd> Column<'a, S> {
    #[inline(always)]
    pub fn over(values: &'a mut [Lanes<S>], levels: usize) -> Self {
        let (scalars, profiles) = values.split_first_chunk_mut().expect("a column begins with its scalars");
        let (kelvins, rest) = profiles.split_at_mut(levels);
        let (molar_masses, ratios) = rest.split_at_mut(levels);
        Self { scalars, kelvins, molar_masses, ratios }
    }

    #[inline(always)]
    pub fn of(&self, species: usize) -> &[Lanes<S>] {
        let levels = self.kelvins.len();
        &self.ratios[species * levels..][..levels]
    }
}
