//! One chart as inline SVG.
//!
//! `plotters` draws the data on a canvas that stretches to fit. Labels are placed around it by
//! percentage, so they keep their size on a phone and on a wall screen alike. Colours come from the
//! style sheet, by each layer's class.

use maud::{Markup, PreEscaped, Render, html};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::axis::Axis;

/// Finer than any screen shows a chart, since `plotters` rounds to whole units.
const CANVAS: (u32, u32) = (4_000, 1_000);

pub type Point = (f64, f64);

pub enum Shape {
    Line(Vec<Point>),
    Area(Vec<Point>),
    Box(Point, Point),
}

pub struct Chart {
    x: Axis,
    y: Axis,
    layers: Vec<Markup>,
}

impl Chart {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { x, y, layers: Vec::new() }
    }

    /// Draws shapes over what is there, in the style of `class`.
    pub fn draw(mut self, class: &str, shapes: impl IntoIterator<Item = Shape>) -> Self {
        let mut shapes = shapes.into_iter().peekable();
        if shapes.peek().is_none() {
            return self;
        }
        let ([left, right], [bottom, top]) = (self.x.range, self.y.range);
        let inside = |(x, y): Point| (x.clamp(left, right), y.clamp(bottom, top));
        let all_inside = |points: Vec<Point>| points.into_iter().map(inside).collect::<Vec<_>>();
        let mut svg = String::new();
        let canvas = SVGBackend::with_string(&mut svg, CANVAS).into_drawing_area();
        let area = canvas.apply_coord_spec(Cartesian2d::<RangedCoordf64, RangedCoordf64>::new(
            left..right,
            top..bottom,
            canvas.get_pixel_range(),
        ));
        for shape in shapes {
            match shape {
                Shape::Line(points) => area.draw(&PathElement::new(all_inside(points), BLACK)),
                Shape::Area(points) => area.draw(&Polygon::new(all_inside(points), BLACK)),
                Shape::Box(a, b) => area.draw(&Rectangle::new([a, b].map(inside), BLACK.filled())),
            }
            .expect("drawing into a string cannot fail");
        }
        drop((area, canvas));
        self.layers.push(html! {
            svg class=(class) viewBox={ "0 0 " (CANVAS.0) " " (CANVAS.1) } preserveAspectRatio="none" {
                (PreEscaped(svg))
            }
        });
        self
    }

    /// Marks points.
    pub fn dots(self, class: &str, points: impl IntoIterator<Item = Point>) -> Self {
        // A line of no length with round ends stays round when the canvas stretches.
        let dots = points.into_iter().map(|point| Shape::Line(vec![point; 2]));
        self.draw(&format!("dots {class}"), dots)
    }

    /// Draws an upright dashed line with a label.
    pub fn upright(mut self, x: f64, label: &str) -> Self {
        let at = self.x.percent(x);
        let (anchor, shift) = if at > 70.0 { ("end", -6) } else { ("start", 6) };
        self.layers.push(html! {
            line.upright x1=(percent(at)) x2=(percent(at)) y1="0" y2="100%" {}
            text.note x=(percent(at)) dx=(shift) y="12" text-anchor=(anchor) { (label) }
        });
        self
    }

    /// Only the data, small enough for a row of a table.
    pub fn sparkline(&self) -> Markup {
        html! { svg.sparkline aria-hidden="true" { @for layer in &self.layers { (layer) } } }
    }
}

impl Render for Chart {
    fn render(&self) -> Markup {
        html! {
            svg.chart aria-hidden="true" {
                @for (tick, label) in &self.y.ticks {
                    @let y = percent(100.0 - self.y.percent(*tick));
                    line.grid x1="0" x2="100%" y1=(y) y2=(y) {}
                    text x="-8" y=(y) dy="0.35em" text-anchor="end" { (label) }
                }
                line.base x1="0" x2="100%" y1="100%" y2="100%" {}
                @for (tick, label) in &self.x.ticks {
                    @let at = self.x.percent(*tick);
                    @let anchor = if at > 96.0 { "end" } else { "middle" };
                    text x=(percent(at)) y="100%" dy="1.45em" text-anchor=(anchor) { (label) }
                }
                @for layer in &self.layers { (layer) }
            }
        }
    }
}

fn percent(value: f64) -> String {
    format!("{value:.2}%")
}
