CREATE TABLE "MART"."DIM_CUSTOMER" (
  "SURROGATE_KEY" number(19) NOT NULL,
  "ID" varchar2(1000),
  "Odd ""] name" decimal(9,2),
  "PHOTO" blob,
  "OPENS" varchar2(15),
  "EXTRA" clob,
  "VERSION" number(19),
  "VALID_FROM" timestamp(6),
  "VALID_TO" timestamp(6),
  PRIMARY KEY ("SURROGATE_KEY")
);

CREATE INDEX "DIM_CUSTOMER_AS_OF" ON "MART"."DIM_CUSTOMER" ("ID", "VALID_FROM");

CREATE VIEW "MART"."DIM_CUSTOMER_CURRENT" AS
SELECT t.* FROM "MART"."DIM_CUSTOMER" t WHERE t."VALID_TO" = TIMESTAMP '9999-12-31 00:00:00';

CREATE TABLE "MART"."DIMSTREAM_SINKS" (
  table_name varchar2(1000) NOT NULL,
  topic varchar2(1000) NOT NULL,
  lineage number(19) NOT NULL,
  owner_id number(19) NOT NULL,
  commits number(19) NOT NULL,
  seen_at number(19) NOT NULL,
  PRIMARY KEY (table_name)
);

CREATE TABLE "MART"."DIMSTREAM_OFFSETS" (
  table_name varchar2(1000) NOT NULL,
  partition_id number(19) NOT NULL,
  next_offset number(19) NOT NULL,
  PRIMARY KEY (table_name, partition_id)
);

ALTER SESSION SET TIME_ZONE = 'UTC' NLS_NUMERIC_CHARACTERS = '.,' NLS_DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS' NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF';

CREATE GLOBAL TEMPORARY TABLE "MART"."DIMSTREAM_STAGE_7C3F0D85" (c0 number(19), c1 varchar2(4000), c2 decimal(9,2), c3 blob, c4 varchar2(15), c5 clob, c6 number(19), c7 timestamp(6), c8 timestamp(6)) ON COMMIT DELETE ROWS;

SAVEPOINT batch_start;

DELETE FROM "MART"."DIM_CUSTOMER" WHERE "SURROGATE_KEY" IN (7, 8);

MERGE /*+ THE_HINT */ INTO "MART"."DIM_CUSTOMER" t USING "MART"."DIMSTREAM_STAGE_7C3F0D85" s ON (t."SURROGATE_KEY" = s.c0) WHEN MATCHED THEN UPDATE SET t."ID" = s.c1, t."Odd ""] name" = s.c2, t."PHOTO" = s.c3, t."OPENS" = s.c4, t."EXTRA" = s.c5, t."VERSION" = s.c6, t."VALID_FROM" = s.c7, t."VALID_TO" = s.c8 WHEN NOT MATCHED THEN INSERT ("SURROGATE_KEY", "ID", "Odd ""] name", "PHOTO", "OPENS", "EXTRA", "VERSION", "VALID_FROM", "VALID_TO") VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8);

ROLLBACK TO SAVEPOINT batch_start;

UPDATE "MART"."DIM_CUSTOMER" SET "VALID_TO" = "VALID_FROM" WHERE "SURROGATE_KEY" = 7;
