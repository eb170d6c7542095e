CREATE TABLE "MART"."DIM_CUSTOMER" (
  "SURROGATE_KEY" bigint NOT NULL,
  "ID" varchar,
  "Odd ""] name" decimal(9,2),
  "PHOTO" binary,
  "OPENS" time(6),
  "EXTRA" varchar,
  "VERSION" bigint,
  "VALID_FROM" timestamp_ntz(6),
  "VALID_TO" timestamp_ntz(6),
  PRIMARY KEY ("SURROGATE_KEY")
);

CREATE VIEW "MART"."DIM_CUSTOMER_CURRENT" AS
SELECT t.* FROM "MART"."DIM_CUSTOMER" t WHERE t."VALID_TO" = '9999-12-31 00:00:00';

CREATE TABLE "MART"."DIMSTREAM_SINKS" (
  table_name varchar NOT NULL,
  topic varchar NOT NULL,
  lineage bigint NOT NULL,
  owner_id bigint NOT NULL,
  commits bigint NOT NULL,
  seen_at bigint NOT NULL,
  PRIMARY KEY (table_name)
);

CREATE TABLE "MART"."DIMSTREAM_OFFSETS" (
  table_name varchar NOT NULL,
  partition_id bigint NOT NULL,
  next_offset bigint NOT NULL,
  PRIMARY KEY (table_name, partition_id)
);

ALTER SESSION SET TIMEZONE = 'UTC';

CREATE TEMPORARY TABLE "MART"."DIMSTREAM_STAGE_C8C23D38" (c0 bigint, c1 varchar, c2 decimal(9,2), c3 binary, c4 time(6), c5 varchar, c6 bigint, c7 timestamp_ntz(6), c8 timestamp_ntz(6));

DELETE FROM "MART"."DIM_CUSTOMER" WHERE "SURROGATE_KEY" IN (7, 8);

MERGE /*+ THE_HINT */ INTO "MART"."DIM_CUSTOMER" t USING "MART"."DIMSTREAM_STAGE_C8C23D38" s ON (t."SURROGATE_KEY" = s.c0) WHEN MATCHED THEN UPDATE SET t."ID" = s.c1, t."Odd ""] name" = s.c2, t."PHOTO" = s.c3, t."OPENS" = s.c4, t."EXTRA" = s.c5, t."VERSION" = s.c6, t."VALID_FROM" = s.c7, t."VALID_TO" = s.c8 WHEN NOT MATCHED THEN INSERT ("SURROGATE_KEY", "ID", "Odd ""] name", "PHOTO", "OPENS", "EXTRA", "VERSION", "VALID_FROM", "VALID_TO") VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8);

UPDATE "MART"."DIM_CUSTOMER" SET "VALID_TO" = "VALID_FROM" WHERE "SURROGATE_KEY" = 7;
