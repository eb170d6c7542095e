CREATE TABLE [mart].[dim_customer] (
  [surrogate_key] bigint NOT NULL,
  [id] nvarchar(255),
  [Odd "]] name] decimal(9,2),
  [photo] varbinary(max),
  [opens] time(6),
  [extra] nvarchar(max),
  [version] bigint,
  [valid_from] datetime2(6),
  [valid_to] datetime2(6),
  PRIMARY KEY ([surrogate_key])
);

CREATE INDEX [dim_customer_as_of] ON [mart].[dim_customer] ([id], [valid_from]);

CREATE VIEW [mart].[dim_customer_current] AS
SELECT t.* FROM [mart].[dim_customer] t WHERE t.[valid_to] = CAST('9999-12-31 00:00:00' AS datetime2);

CREATE TABLE [mart].[dimstream_sinks] (
  table_name nvarchar(255) NOT NULL,
  topic nvarchar(255) NOT NULL,
  lineage bigint NOT NULL,
  owner_id bigint NOT NULL,
  commits bigint NOT NULL,
  seen_at bigint NOT NULL,
  PRIMARY KEY (table_name)
);

CREATE TABLE [mart].[dimstream_offsets] (
  table_name nvarchar(255) NOT NULL,
  partition_id bigint NOT NULL,
  next_offset bigint NOT NULL,
  PRIMARY KEY (table_name, partition_id)
);

SET DATEFORMAT ymd;

SET ANSI_WARNINGS ON;

SET XACT_ABORT OFF;

SET NOCOUNT OFF;

CREATE TABLE [#dimstream_stage] (c0 bigint, c1 nvarchar(max), c2 decimal(9,2), c3 varbinary(max), c4 time(6), c5 nvarchar(max), c6 bigint, c7 datetime2(6), c8 datetime2(6));

IF OBJECTPROPERTY(OBJECT_ID(N'[mart].[dim_customer]'), 'TableHasIdentity') = 1 SET IDENTITY_INSERT [mart].[dim_customer] ON;

SAVE TRANSACTION batch_start;

DELETE FROM [mart].[dim_customer] WHERE [surrogate_key] IN (7, 8);

MERGE INTO [mart].[dim_customer] t USING [#dimstream_stage] s ON (t.[surrogate_key] = s.c0) WHEN MATCHED THEN UPDATE SET t.[id] = s.c1, t.[Odd "]] name] = s.c2, t.[photo] = s.c3, t.[opens] = s.c4, t.[extra] = s.c5, t.[version] = s.c6, t.[valid_from] = s.c7, t.[valid_to] = s.c8 WHEN NOT MATCHED THEN INSERT ([surrogate_key], [id], [Odd "]] name], [photo], [opens], [extra], [version], [valid_from], [valid_to]) VALUES (s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, s.c8) OPTION (THE_HINT);

ROLLBACK TRANSACTION batch_start;

UPDATE [mart].[dim_customer] SET [valid_to] = [valid_from] WHERE [surrogate_key] = 7;
