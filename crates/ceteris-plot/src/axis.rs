//! One type for linear, logarithmic and named axes, so that every picture is one kind of chart.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::series::extent;

#[derive(Clone)]
pub(crate) struct Axis {
    range: Range<f64>,
    logarithmic: bool,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Spans finite `values` with a margin, and has at most about `count` round ticks.
    pub fn linear(values: impl IntoIterator<Item = f64>, count: usize) -> Self {
        let (least, greatest) = extent(values);
        let size = least.abs().max(greatest.abs());
        let flat = greatest - least <= 1e-9 * size.max(1e-100);
        let margin = if flat { 0.1 * size.max(1e-3) } else { 0.03 * (greatest - least) };
        let range = least - margin..greatest + margin;
        // plotters finds ticks only in a range that is not tiny, so it is given one near 1.
        let unit = 10_f64.powf((range.end - range.start).log10().floor());
        let ticks = RangedCoordf64::from(range.start / unit..range.end / unit).key_points(count);
        let step = unit * if let [first, second, ..] = ticks[..] { second - first } else { 0.1 };
        let tick = |tick: &f64| (tick * unit, spell(tick * unit, step));
        Self { range, logarithmic: false, ticks: ticks.iter().map(tick).collect() }
    }

    /// From zero up, labelled in percent.
    pub fn shares(values: impl IntoIterator<Item = f64>, count: usize) -> Self {
        let percents = Self::linear(values.into_iter().map(|x| 100.0 * x).chain([0.0]), count);
        let ticks = percents.ticks.into_iter().map(|(at, label)| (at / 100.0, label + "%"));
        Self { range: 0.0..percents.range.end / 100.0, logarithmic: false, ticks: ticks.collect() }
    }

    /// Spans positive `values`, with ticks at 1, 2 and 5 times the powers of ten where they fit.
    pub fn logarithmic(values: impl IntoIterator<Item = f64>, count: usize) -> Self {
        let (least, greatest) = extent(values);
        let margin = (greatest / least).powf(0.03).max(1.02);
        let range = least / margin..greatest * margin;
        let powers = range.start.log10().floor() as i32..=range.end.log10().ceil() as i32;
        let multiples = |digits: &[f64]| -> Vec<f64> {
            let each = powers.clone().flat_map(|p| digits.iter().map(move |d| d * 10_f64.powi(p)));
            each.filter(|tick| range.contains(tick)).collect()
        };
        let ticks = Some(multiples(&[1.0, 2.0, 5.0])).filter(|ticks| ticks.len() <= count + 2);
        let ticks = ticks.unwrap_or_else(|| multiples(&[1.0]));
        let ticks = if ticks.len() < 3 && greatest < 20.0 * least {
            let round = Self::linear([least, greatest], count).ticks;
            round.into_iter().filter(|(tick, _)| range.contains(tick)).collect()
        } else {
            let thinned = ticks.iter().step_by(ticks.len().div_ceil(count + 2).max(1));
            thinned.map(|&tick| (tick, spell(tick, tick))).collect()
        };
        Self { range, logarithmic: true, ticks }
    }

    /// A row for each name, the first at the top.
    pub fn rows(names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = (0..).map(f64::from).zip(names).collect();
        Self { range: ticks.len() as f64 - 0.5..-0.5, logarithmic: false, ticks }
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.ticks.iter().map(|(_, label)| label.as_str())
    }
}

/// A tick with as many digits as tell it from one that is `step` away.
fn spell(tick: f64, step: f64) -> String {
    let power = |number: f64| (number.abs().log10() + 1e-6).floor() as i32;
    if tick.abs() < step / 2.0 {
        "0".into()
    } else if (-5..7).contains(&power(step)) {
        format!("{tick:.*}", (-power(step)).max(0) as usize)
    } else {
        format!("{tick:.*e}", (power(tick) - power(step)).max(0) as usize)
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let [start, end, value] = [self.range.start, self.range.end, *value]
            .map(|number| if self.logarithmic { number.ln() } else { number });
        first + ((value - start) / (end - start) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|&(at, _)| at);
        if hint.weight().allow_light_points() { Vec::new() } else { ticks.collect() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(at, _)| at == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}
