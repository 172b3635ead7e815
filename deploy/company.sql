-- What the MySQL of docker-compose.yml holds.
CREATE DATABASE company;
CREATE USER demo IDENTIFIED BY 'demo';
GRANT ALL ON company.* TO demo;
CREATE TABLE company.emp (id INT PRIMARY KEY, ename VARCHAR(20), deptno INT, sal INT);
INSERT INTO company.emp VALUES (1, 'Tom', 10, 2500), (2, 'Andy', 11, 1000), (3, 'Lily', 10, 1500), (4, 'Lucy', 11, 500);
