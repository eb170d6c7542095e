CREATE DATABASE shop;
CREATE DATABASE warehouse;

\connect shop
CREATE TABLE customers (
    id    bigint PRIMARY KEY,
    name  text NOT NULL,
    tier  text NOT NULL,
    phone text,
    city  text
);
INSERT INTO customers VALUES
    (1, 'Northwind', 'silver', '555-0100', 'Oslo'),
    (2, 'Globex', 'bronze', '555-0142', 'Lyon');
