package main

type tensorseedCmd struct{}
