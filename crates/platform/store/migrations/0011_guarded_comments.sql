-- Set where the body has a model's text: what is posted instead if that could start an exposed job.
alter table comments add column fallback text;

-- A card of these may have hidden lines. With no digest to match, an approval leads to a new card.
update proposals set digest = 'withdrawn'
where digest is not null and state in ('held', 'ready', 'publishing')
    and (position('[redacted]' in diff) > 0
        or position('Binary content is not shown' in diff) > 0
        or position('THE DIFF IS CUT HERE' in diff) > 0);
