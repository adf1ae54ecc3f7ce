CREATE SCHEMA shop;
CREATE TABLE shop.customers (id integer, region text);
CREATE TABLE shop.orders (id integer, customer_id integer, amount numeric, day date);
INSERT INTO shop.customers SELECT n, 'region ' || n % 2 FROM generate_series(1, 5) n;
INSERT INTO shop.orders SELECT n, n % 5 + 1, n * 10, DATE '2025-03-01' + n % 2 FROM generate_series(1, 10) n;

CREATE TABLE shop.copied (LIKE shop.orders);
CREATE TABLE shop.totals (customer_id integer, total numeric);
CREATE TABLE shop.updated AS SELECT id, ''::text AS region FROM shop.customers;
CREATE TABLE shop.merged AS SELECT id, ''::text AS region FROM shop.customers WHERE id < 3;
CREATE TABLE shop.audit (order_id integer, amount numeric);
CREATE TABLE shop.daily (day date, total numeric);
CREATE TABLE shop.found (id integer);
CREATE TABLE shop.undone (id integer);
CREATE TABLE shop.bound (id integer, note text);
CREATE VIEW shop.large_orders AS SELECT id, amount AS worth FROM shop.orders WHERE amount > 50;
CREATE PROCEDURE shop.fill_audit() LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO shop.audit SELECT id, amount FROM shop.orders;
END $$;
