-- What a run was last busy with, and when its status comment last said so.
alter table runs add live jsonb;
