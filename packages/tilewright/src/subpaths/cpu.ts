/** The device that every machine has. */
export { cpu } from "@backend/cpu";
