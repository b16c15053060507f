declare module "*.mount" {
  const text: string;
  export default text;
}
