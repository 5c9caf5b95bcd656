//! Which machine is next: the fleet by wear, and the assets that stand apart from their siblings.

use std::sync::Arc;

use axum::Extension;
use axum::extract::Query;
use axum::response::Html;
use maud::{Markup, html};

use super::fleet::MAX_ROWS;
use super::links::{address, asset_link, pager, search_field};
use super::viewer::Viewer;
use crate::health::Siblings;
use crate::plot::{health, parts, text};
use crate::review::Search;
use crate::service::http::Failure;
use crate::service::http::view::fleet::FleetQuery;
use crate::service::http::view::health::{Comparer, Ranking};

/// The assets apart from their siblings that are drawn. A search finds the others.
const MOST_APART: usize = 10;

pub async fn page(
    viewer: Viewer,
    Extension(comparer): Extension<Arc<Comparer>>,
    Query(mut query): Query<FleetQuery>,
) -> Result<Html<String>, Failure> {
    query.limit = query.limit.clamp(1, MAX_ROWS);
    let (ranking, siblings) =
        tokio::join!(Ranking::fetch(&viewer.handle, &query), comparer.at_hand());
    let Ranking { matching, assets } = ranking?;
    let body = html! {
        div.bar { h1 { "Which machine is next" } (search_field("search", &query.search, "Search the assets")) }
        section.card #siblings data-live {
            h2 { "Apart from their siblings" }
            @match &siblings {
                Some(siblings) => (apart(siblings, &Search::new(&query.search))),
                None => p.quiet { "They are being compared." },
            }
        }
        section.card #wear data-live {
            h2 { "The most worn first" }
            p.quiet { "Wear is " (parts::WEAR_MEANS) ". It shows from an asset's third day on." }
            @for asset in &assets { (health::wear(asset, &viewer.clock.zone, asset_link(&asset.asset))) }
            @let here = address("health", &[("search", &query.search), ("limit", &query.limit.to_string())]);
            (pager(&here, query.offset, query.limit, matching))
        }
    };
    Ok(viewer.page("health", "Health", body))
}

fn apart(siblings: &Siblings, search: &Search) -> Markup {
    let mut apart = siblings.apart();
    apart.retain(|(asset, _)| search.finds(asset));
    html! {
        p.quiet {
            @if siblings.compared() == 0 { "It takes four assets with the same tags to compare them." }
            @else { (health::compared(siblings)) }
        }
        @for (asset, kin) in apart.iter().take(MOST_APART) { (health::standouts(kin, &asset_link(asset))) }
        @if apart.len() > MOST_APART { p.quiet { "Search to see the other " (text::count(apart.len() - MOST_APART)) "." } }
    }
}
